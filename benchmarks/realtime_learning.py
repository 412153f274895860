"""SAC from a random policy in the independent Donkey simulator, in real time, scored by its referee.

KIANG_EVIDENCE=... KIANG_RIG_PYTHON=... python -m benchmarks.realtime_learning --steps 2400 --seeds 0 1 2

Each world's encoder learns from 100 s of the rig's own human-like driving. The pilot then drives for 60 s, blind.
"""

import argparse
import json
import select
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from benchmarks.rig import WORLDS, record_reference, running_rig
from tests.command import run_process


def encoder_for(world: str, folder: Path) -> Path:
    tub, encoder = folder / f"{world}.tub", folder / f"{world}.encoder"
    if not encoder.exists():
        record_reference(world, tub, 100)
        run_process("train", "encoder", "--data", tub, "--out", encoder)
    return encoder


def relay(listener: socket.socket, port: int) -> dict[str, float]:
    """Passes messages between Kiang and the rig, and times each frame's answer, from the first to the last."""
    delays, missed, unanswered, frame_sent = [], 0, 0, 0.0
    with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as rig, suppress(OSError):
        for end in (client, rig):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := (source := select.select([client, rig], [], [])[0][0]).recv(2**20):
            now = time.perf_counter()
            (rig if source is client else client).sendall(data)
            if source is rig and b'"telemetry"' in data:
                unanswered, frame_sent = unanswered + data.count(b'"telemetry"'), now
            elif source is client and b'"control"' in data and unanswered:
                missed += (unanswered - 1) * bool(delays)
                delays.append(now - frame_sent)
                unanswered = 0
    median, p99, worst = (1e3 * np.percentile(delays[1:], [50, 99, 100])).round(1).tolist()
    return {"answered": len(delays), "missed": missed, "median_ms": median, "p99_ms": p99, "worst_ms": worst}


def learn(world: str, encoder: Path, pilot: Path, options: list[object]) -> dict[str, object]:
    with (
        running_rig("donkey", world, "--seconds", 3600) as rig,
        socket.create_server(("127.0.0.1", 0)) as listener,
        ThreadPoolExecutor(1) as pool,
    ):
        listener.settimeout(60)
        timing = pool.submit(relay, listener, urlsplit(rig.world).port)
        address = f"donkey://127.0.0.1:{listener.getsockname()[1]}/generated_track"
        run_process("train", "sac", "--world", address, "--encoder", encoder, "--out", pilot, "--fresh", *options)
        score = rig.finish()
    return timing.result() | {name: score[name] for name in ("seconds", "interventions", "clean_laps", "ignored")}


def drive(world: str, pilot: Path) -> dict[str, object]:
    with running_rig("donkey", world, "--seconds", 60, "--lockstep", "--blind") as rig:
        run_process(
            "drive", "--world", rig.world, "--pilot", pilot, "--seconds", 60, check=False
        )  # the rig may end first
        score = rig.finish()
    slowest = round(max(score["lap_times"], default=0) / score["reference_lap_s"], 2)
    shown = ("seconds", "interventions", "clean_laps", "mean_abs_steering_change")
    return {name: score[name] for name in shown} | {"slowest_lap_over_reference": slowest}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options are passed to `kiang train sac`.")
    parser.add_argument("--worlds", nargs="+", default=WORLDS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--steps", type=int, default=2400)
    parser.add_argument("--folder", type=Path, help="keep the encoders and pilots here, and reuse the encoders")
    given, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for world in given.worlds:
            for seed in given.seeds:
                pilot = folder / f"{world}_{given.steps}_{seed}.pilot"
                options = ["--steps", given.steps, "--seed", seed, *others]
                result = {"learning": learn(world, encoder_for(world, folder), pilot, options)}
                print(world, given.steps, seed, json.dumps(result | {"driving": drive(world, pilot)}), flush=True)


if __name__ == "__main__":
    main()
