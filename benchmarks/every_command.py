"""Time, peak memory and longest silence of each command, on a usual input and on one ten times larger.

python -m benchmarks.every_command [WORD...] [--folder DIR]

Words choose the rows whose command contains one of them. The usual input is run on a terminal and the larger one
through a pipe, unless --both is given. Training is bounded by steps, so that it shows what the input itself costs.
Commands that use one core are run two at a time.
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

SIZES = {"frames": (10_000, 100_000), "metres": (500, 5000), "cars": (100, 1000)}
COMMANDS = {
    "frames": [
        "predict pretrained TUB",
        "tub check TUB",
        "tub restore TUB 0 99",
        "tub repair TUB --out copy",
        "tub plot TUB",
        "tub movie TUB --pilot pretrained --seconds 5",
        "preview TUB --seconds 5",
        "drive --world replay:TUB --pilot pretrained --seconds 1",
        "calibrate dynamics TUB",
        "train encoder --data TUB --steps 20 --out a.encoder",
        "train clone --data TUB --steps 20 --out a.pilot",
        "train classifier --data TUB --steps 20 --out a.pilot",
    ],
    "metres": [
        "line TRACK",
        "eval rays --world sim:TRACK --episodes 4 --plot a.png",
        "race rays --world sim:TRACK --laps 1",
        "calibrate pid --world sim:TRACK --effort 0.1",
        "tune pid --world sim:TRACK --trials 2",
        "train sac --from pretrained --world sim:TRACK --steps 1000 --set episode.max_seconds=2 --out a.pilot",
    ],
    "cars": [
        "eval rays --episodes CARS",
        "train ppo --observe rays --set cars=CARS --steps 10000 --out a.pilot",
    ],
}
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


def _rows(commands: list[str], sizes: tuple[int, int], inputs: Path, both: bool) -> Iterator[str]:
    arguments = {command: [_arguments(command, size, inputs) for size in sizes] for command in commands}
    for takes_every_core, some in itertools.groupby(commands, lambda command: command.startswith(("train", "tune"))):
        with ThreadPoolExecutor(1 if takes_every_core else 2) as pool:
            yield from pool.map(lambda command: _row(command, *arguments[command], inputs=inputs, both=both), some)


def _row(command: str, usual: list[str], larger: list[str], inputs: Path, both: bool) -> str:
    try:
        on_terminal = [_in_scratch(arguments, inputs, True) for arguments in (usual, larger)[: 1 + both]]
        through_pipe = [_in_scratch(arguments, inputs, False) for arguments in (larger, usual)[: 1 + both]]
    except subprocess.CalledProcessError as error:
        return f"| `{command}` | **Failed**: {' '.join(error.output.splitlines()[-1:])} | | | |"
    small, large = on_terminal[0], through_pipe[0]
    cells = [
        f"`{command}`",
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
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = (options.folder or Path(scratch)).resolve()
        inputs.mkdir(parents=True, exist_ok=True)
        if any(word in "--help" for word in options.words):
            print(_slowest_help(inputs), flush=True)
        for unit, commands in COMMANDS.items():
            if chosen := [command for command in commands if any(word in command for word in options.words)]:
                sizes = "{:,} and {:,} {}".format(*SIZES[unit], unit)
                print(f"\n| {sizes} | Wall clock, s | CPU, s | Peak memory, MB | Longest silence, s: terminal, pipe |")
                print("|---|---|---|---|---|")
                for row in _rows(chosen, SIZES[unit], inputs, options.both):
                    print(row, flush=True)


if __name__ == "__main__":
    main()
