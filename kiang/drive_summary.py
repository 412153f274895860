"""What `kiang drive` reports when it has ended."""

from typing import Any

from kiang.assembly import Drive


def summary(drive: Drive) -> dict[str, Any]:
    controls = drive.controls
    board, recorder = controls.scoreboard, controls.recorder
    return {
        "world": controls.world.name,
        "pilot": controls.pilot_name,
        "frames": drive.ticks,
        "seconds": round(board.seconds + bool(drive.ticks) / controls.world.rate_hz, 3),
        "laps": board.laps,
        "lap_times": [round(lap_time, 3) for lap_time in board.lap_times],
        "departures": board.departures,
        "pilot_counts": dict(pilot.counts) if (pilot := controls.seat.pilot) else {},
        "recorded": recorder.count if recorder else None,
        "recording_problem": recorder.problem if recorder else None,
        "timings": [timing._asdict() for timing in drive.timings()],
    }


def describe(result: dict[str, Any]) -> str:
    lines = [f"Drove {result['seconds']:.1f} s in {result['world']}: {result['frames']} frames."]
    if result["laps"] or result["departures"]:
        best = f" (best {min(result['lap_times']):.2f} s)" if result["lap_times"] else ""
        lines.append(f"Laps: {result['laps']}{best}. Departures: {result['departures']}.")
    lines += [f"{name.replace('_', ' ').capitalize()}: {n}." for name, n in result["pilot_counts"].items() if n]
    if result["recorded"] is not None:
        lines.append(f"Recorded {result['recorded']} frames.")
    if result["recording_problem"]:
        lines.append(f"Warning: {result['recording_problem']}")
    lines.append(f"{'Part':<16}{'median ms':>10}{'p99 ms':>10}")
    lines += [f"{row['part']:<16}{row['median_ms']:>10.3f}{row['p99_ms']:>10.3f}" for row in result["timings"]]
    return "\n".join(lines)
