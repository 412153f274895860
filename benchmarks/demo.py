"""`kiang demo` from cold on three seeds, and how its pilot then drives unseen loops and published tracks.

python -m benchmarks.demo [--seeds 0 1 2] [--tracks FILE...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kiang
from kiang.evaluation import evaluate_pilot


def first_run(folder: Path, seed: int) -> str:
    """With an empty Numba cache, so that compiling the simulator counts."""
    command = [sys.executable, "-m", "kiang", "demo", "--out", str(folder), "--seed", str(seed)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    started = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{time.perf_counter() - started:.0f} s, {usage.ru_maxrss / 2**20:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tracks", type=Path, nargs="*", default=[])
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory() as folder:
            print(f"seed {seed}: {first_run(Path(folder), seed)}", flush=True)
            pilot = kiang.load_pilot(Path(folder, "demo.pilot"))
        for name, world, episodes in [
            ("unseen loops", "sim", 100),
            *((t.stem, f"sim:{t}", 20) for t in arguments.tracks),
        ]:
            results = evaluate_pilot(pilot, world, episodes)
            print(
                f"  {name:28} {results['clean']} of {episodes} clean at {results['mean_speed'] or 0:.2f} m/s",
                flush=True,
            )


if __name__ == "__main__":
    main()
