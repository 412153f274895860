"""`kiang calibrate camera` on rendered chessboards, against the cameras that they were drawn with.

python -m benchmarks.calibrate_camera [--cameras 10] [--widths 640 160]

Half of the lenses are fisheyes and half are polynomial, so none is the model that is fitted. Each camera gives 10
pictures of the board in the hand and one on the floor.
"""

import argparse
import json
import tempfile
from pathlib import Path

import cv2
import numpy as np

from tests.chessboards import Photographer
from tests.command import run_here


def random_camera(seed: int, width: int) -> Photographer:
    chance = np.random.default_rng(seed)
    fisheye = seed % 2 == 1
    fov_deg = chance.uniform(100, 160) if fisheye else chance.uniform(60, 125)
    return Photographer(
        height=chance.uniform(0.1, 0.28),
        pitch_deg=chance.uniform(10, 35),
        roll_deg=chance.uniform(-3, 3),
        fov_deg=fov_deg,
        fisheye=fisheye,
        barrel=chance.uniform(0, 0.45) * (fov_deg / 125) ** 2,
        centre=tuple(chance.uniform(-0.01, 0.01, 2)),
        width=width,
        seed=seed,
    )


def calibrate(camera: Photographer) -> dict | str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(10):
            cv2.imwrite(str(folder / f"{number}.png"), camera.in_hand())
        cv2.imwrite(str(folder / "floor.png"), camera.on_floor())
        options = [folder, "--floor", folder / "floor.png", "--config", folder / "car.toml", "--json"]
        result = run_here("calibrate", "camera", *options)
    return result.stderr.splitlines()[-1] if result.exit_code else json.loads(result.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=10)
    parser.add_argument("--widths", type=int, nargs="*", default=[640, 160])
    arguments = parser.parse_args()
    names = ("pitch_deg", "height", "roll_deg", "fov_deg")
    for width in arguments.widths:
        misses = []
        for seed in range(arguments.cameras):
            camera = random_camera(seed, width)
            if isinstance(found := calibrate(camera), str):
                print(f"  camera {seed}, {camera.fov_deg:.0f} degrees: {found}")
            else:
                misses.append([abs(found[name] - getattr(camera, name)) for name in names])
        worst = ", ".join(
            f"{name} {miss:.3g}" for name, miss in zip(names, np.max(misses or [[0] * 4], 0), strict=True)
        )
        print(f"{width} pixels wide: {len(misses)} of {arguments.cameras} measured; worst errors: {worst}", flush=True)


if __name__ == "__main__":
    main()
