"""Time, peak memory and longest silence of each command, on a usual input and on one ten times larger.

python -m benchmarks.every_command [WORD...] [--folder DIR]

Words choose the rows whose command contains one of them. The usual input is run on a terminal and the larger one
through a pipe, unless --both is given. Training is bounded by steps, so that it shows what the input itself costs.
Rows are run two at a time, which gives each about one core of two; --jobs 1 gives each the whole computer.
"""

import argparse
import itertools
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

USUAL_SIZES = {  # the longest jobs come first, so that the last ones end together
    "train clone --data TUB --steps 20 --out a.pilot": 10_000,
    "train classifier --data TUB --steps 20 --out a.pilot": 10_000,
    "train encoder --data TUB --steps 20 --out a.encoder": 10_000,
    "predict pretrained TUB": 10_000,
    "calibrate dynamics TUB": 1000,
    "tub repair TUB --out copy": 10_000,
    "tub check TUB": 10_000,
    "tub restore TUB 0 99": 10_000,
    "tub plot TUB": 10_000,
    "tub movie TUB --pilot pretrained --seconds 5": 10_000,
    "preview TUB --seconds 5": 10_000,
    "drive --world replay:TUB --pilot pretrained --seconds 1": 10_000,
    "eval rays --world sim:TRACK --episodes 4 --plot a.png": 500,
    "race rays --world sim:TRACK --laps 1": 500,
    "train sac --from pretrained --world sim:TRACK --steps 1000 --set episode.max_seconds=2 --out a.pilot": 500,
    "tune pid --world sim:TRACK --trials 2 --workers 1": 500,
    "calibrate pid --world sim:TRACK --effort 0.1": 500,
    "line TRACK": 500,
    "train ppo --observe rays --set cars=CARS --steps 10000 --out a.pilot": 100,
    "eval rays --episodes CARS": 100,
}
_UNITS = {"TUB": "frames", "TRACK": "m", "CARS": "cars"}
_DRIVEN_FRAMES = 1000


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    silence: float
    """The longest time with no output, from the launch to the exit."""


def measure(arguments: list[str], folder: Path, terminal: bool) -> Cost:
    near, far = pty.openpty() if terminal else os.pipe()
    if terminal:
        termios.tcsetwinsize(far, (24, 120))
    moments, output = [time.perf_counter()], b""
    command = [sys.executable, "-P", "-m", "kiang", *arguments]
    process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=far, stderr=far)
    os.close(far)
    for piece in _pieces(near):
        moments.append(time.perf_counter())
        output = (output + piece)[-2000:]
    _, status, usage = os.wait4(process.pid, 0)
    moments.append(time.perf_counter())
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command, output.decode(errors="replace"))
    silence = max(later - earlier for earlier, later in itertools.pairwise(moments))
    return Cost(moments[-1] - moments[0], usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, silence)


def _pieces(descriptor: int) -> Iterator[bytes]:
    try:
        yield from iter(lambda: os.read(descriptor, 65536), b"")
    except OSError:  # how a terminal says that it has ended
        pass
    finally:
        os.close(descriptor)


def write_tub(folder: Path, frames: int) -> None:
    """One drive in the simulator, over and over."""
    import cv2
    import numpy as np

    import kiang
    from parts import channels
    from parts.recordings import tub_format as tub
    from parts.recordings.staging import new_folder
    from parts.recordings.store import TubStore

    world, pilot = kiang.open_world("sim:circuit"), kiang.load_pilot("pid")
    pilot.start(world.info)
    command, jpegs, drive = np.zeros((1, 2), np.float32), [], []
    for number in range(_DRIVEN_FRAMES):
        seen = world.observe()
        world.act(command := pilot.step(seen, command))
        jpegs.append(cv2.imencode(".jpg", seen.frame[0, ..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])[1])
        record = dict(zip((channels.USER_STEERING, channels.USER_THROTTLE), command[0].tolist(), strict=True))
        drive.append(record | {channels.MODE: "user", tub.SPEED: float(seen.speed[0]), tub.FIRST: number == 0})
    with new_folder(folder) as temporary:
        origin = tub.Origin(rate_hz=world.info.rate_hz, camera=world.info.camera, sensor_crop="full")
        store = TubStore.create(temporary, tub.CHANNEL_TYPES, {tub.ORIGIN_KEY: origin.model_dump()})
        for start in range(0, frames, _DRIVEN_FRAMES):
            names = {number: f"{number}_cam_image_array_.jpg" for number in range(start, start + _DRIVEN_FRAMES)}
            for name, jpeg in zip(names.values(), jpegs, strict=True):
                (temporary / tub.IMAGES / name).write_bytes(jpeg)
            store.append(
                [drive[n - start] | {channels.IMAGE: name, tub.TIMESTAMP: 50 * n} for n, name in names.items()]
            )


def write_track(path: Path, metres: int) -> None:
    """A ring with a bend every 10 m."""
    import numpy as np

    from vehicle.path import segment_lengths

    angles = np.linspace(0, 2 * np.pi, 2 * metres, endpoint=False)
    radius = metres / (2 * np.pi) + np.sin(angles * (metres // 20))
    points = radius[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    points *= metres / segment_lengths(points, closed=True).sum()
    np.savetxt(path, points, "%.4f", ",", header="x,y", comments="")


def _made(path: Path, write: Callable[[Path, int], None], size: int) -> str:
    """In another process, because Linux counts this one's memory in the peak of each that it starts."""
    if not path.exists():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write, path, size).result()
    return str(path)


def _arguments(command: str, size: int, inputs: Path) -> list[str]:
    if "TUB" in command:
        return [word.replace("TUB", _made(inputs / f"tub-{size}", write_tub, size)) for word in command.split()]
    if "TRACK" in command:
        return [word.replace("TRACK", _made(inputs / f"{size}.csv", write_track, size)) for word in command.split()]
    return command.replace("CARS", str(size)).split()


def _in_scratch(arguments: list[str], inputs: Path, terminal: bool) -> Cost:
    folder = Path(tempfile.mkdtemp(dir=inputs))
    try:
        return measure(arguments, folder, terminal)
    finally:
        shutil.rmtree(folder)


def _row(command: str, usual: list[str], larger: list[str], inputs: Path, both: bool) -> str:
    [size] = (f"{USUAL_SIZES[command]:,} {unit}" for word, unit in _UNITS.items() if word in command)
    try:
        on_terminal = [_in_scratch(arguments, inputs, True) for arguments in (usual, larger)[: 1 + both]]
        through_pipe = [_in_scratch(arguments, inputs, False) for arguments in (larger, usual)[: 1 + both]]
    except subprocess.CalledProcessError as error:
        return f"| `{command}` | {size} | **Failed**: {' '.join(error.output.splitlines()[-1:])} | | | |"
    small, large = on_terminal[0], through_pipe[0]
    cells = [
        f"`{command}`",
        size,
        f"{small.seconds:.1f}, {large.seconds:.1f}",
        f"{small.cpu_seconds:.1f}, {large.cpu_seconds:.1f}",
        f"{small.megabytes:.0f}, {large.megabytes:.0f}",
        ", ".join(f"{max(cost.silence for cost in costs):.1f}" for costs in (on_terminal, through_pipe)),
    ]
    return f"| {' | '.join(cells)} |"


def _slowest_help(folder: Path) -> str:
    import click

    from kiang.cli import main

    def paths(command: click.Command, *words: str) -> Iterator[list[str]]:
        yield [*words, "--help"]
        if isinstance(command, click.Group):
            for name in command.list_commands(context := click.Context(command)):
                yield from paths(command.get_command(context, name), *words, name)

    costs = {" ".join(words): measure(words, folder, terminal=True) for words in paths(main)}
    slowest = max(costs, key=lambda words: costs[words].seconds)
    return (
        f"`kiang --help` takes {costs['--help'].seconds:.2f} s. The slowest of all {len(costs)} help pages, "
        f"`kiang {slowest}`, takes {costs[slowest].seconds:.2f} s ({costs[slowest].cpu_seconds:.2f} s of CPU)."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""], help="such as help, train, TRACK or 'tub check'")
    parser.add_argument("--folder", type=Path, help="keep the inputs here, for the next run")
    parser.add_argument("--both", action="store_true", help="run each input on a terminal and through a pipe")
    parser.add_argument("--jobs", type=int, default=2, help="rows at a time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = (options.folder or Path(scratch)).resolve()
        inputs.mkdir(parents=True, exist_ok=True)
        if any(word in "--help" for word in options.words):
            print(_slowest_help(inputs), flush=True)
        rows = [
            (command, _arguments(command, size, inputs), _arguments(command, 10 * size, inputs))
            for command, size in USUAL_SIZES.items()
            if any(word in command for word in options.words)
        ]
        print("\n| `kiang` | Usual input | Wall clock, s | CPU, s | Peak memory, MB | Silence, s: terminal, pipe |")
        print("|---|---|---|---|---|---|")
        with ThreadPoolExecutor(options.jobs) as pool:
            for line in pool.map(lambda row: _row(*row, inputs, options.both), rows):
                print(line, flush=True)


if __name__ == "__main__":
    main()
