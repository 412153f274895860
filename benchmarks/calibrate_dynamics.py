"""`kiang calibrate dynamics` on the cars of the independent Donkey rig, against their world files.

KIANG_EVIDENCE=FOLDER KIANG_RIG_PYTHON=PYTHON python -m benchmarks.calibrate_dynamics [--by telemetry camera]

It is the real command with its default drive. From the camera alone, [lens] states the world file's height, pitch and
field of view, and leaves the distortion at its default. Steering gain is the lock over the wheelbase.
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.rig import WORLDS, running_rig, world_file
from tests.command import run_process


def calibrate(world: str, lens: dict[str, float] | None) -> dict:
    with (
        running_rig("donkey", world, "--lockstep", *["--blind"] * bool(lens)) as rig,
        tempfile.TemporaryDirectory() as home,
    ):
        config = Path(home, "car.toml")
        stated = [f"{name} = {lens[name]}" for name in ("height", "pitch_deg", "fov_deg") if lens]
        config.write_text("\n".join(["[lens]", *stated]))
        done = run_process("calibrate", "dynamics", "--world", rig.world, "--config", config, "--json", check=False)
    return {"untold": done.stderr} if done.returncode else json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="*")
    parser.add_argument("--by", nargs="*", choices=["telemetry", "camera"], default=["telemetry", "camera"])
    arguments = parser.parse_args()
    for by in arguments.by:
        for world in arguments.worlds or WORLDS:
            truth = world_file(world)
            car, found = truth["car"], calibrate(world, truth["camera"] if by == "camera" else None)
            if not found.keys() >= {"delay", "full_lock_deg", "top_speed"}:
                print(f"{by:10}{world:14}refused: {found['untold']}")
                continue
            gain = found["full_lock_deg"] / found["wheelbase"] / (car["full_lock_deg"] / car["wheelbase"])
            print(
                f"{by:10}{world:14}delay {1000 * (found['delay'] - car['delay_s']):+.0f} ms, "
                f"steering gain {gain - 1:+.1%}, top speed {found['top_speed'] / car['top_speed'] - 1:+.1%}, "
                f"trim {found['steering_trim'] - car['trim']:+.3f}, "
                f"dead band {found['dead_band'] - car['dead_band']:+.3f}",
                *(f"({name} not told)" for name in found["untold"]),
                flush=True,
            )


if __name__ == "__main__":
    main()
