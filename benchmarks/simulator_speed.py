"""Steps per second of the built-in simulator on one core, beside Gymnasium's CarRacing-v3.

python -m benchmarks.simulator_speed

Both go through Gymnasium, with rewards and resets. They take turns, and the median round is reported.
"""

import statistics
import time
from collections.abc import Callable

import gymnasium
import numpy as np

import kiang.envs
from kiang.pilots import SHIPPED_ENCODER
from srl.encoder import Encoder
from vehicle.view import View

ROUNDS, ROUND_SECONDS = 5, 0.6


def car_racing() -> Callable[[], int]:
    env = gymnasium.make("CarRacing-v3")
    env.reset(seed=0)

    def step() -> int:
        if any(env.step(np.array([0, 0.02, 0], np.float32))[2:4]):
            env.reset()
        return 1

    return step


def ours(name: str, cars: int, **options: object) -> Callable[[], int]:
    env = gymnasium.make_vec(name, cars, **options)
    _, info = env.reset(seed=0)
    offset, actions = info["offset"], np.full((cars, 2), 0.45, np.float32)

    def step() -> int:
        nonlocal offset
        actions[:, 0] = 2 * offset + 25 * (info["offset"] - offset)
        offset = info["offset"]
        info.update(env.step(actions)[4])
        return cars

    for _ in range(500 // cars):
        step()
    for _ in range(max(600 // cars, 1) * (cars > 1)):  # build the tracks
        env.reset()
    return step


def main() -> None:
    shipped = Encoder.load(SHIPPED_ENCODER).shape.view
    steppers = {
        "CarRacing-v3, 96x96": car_racing(),
        "sim, 64x32, 128 cars": ours("Kiang-v0", 128, view=View()),
        "sim, 160x120, 128 cars": ours("Kiang-v0", 128),
        f"wild, {shipped.width}x{shipped.height}, 128 cars": ours("Kiang-v0", 128, view=shipped, conditions="wild"),
        "wild, 160x120, 128 cars": ours("Kiang-v0", 128, conditions="wild"),
        "sim, 160x120, one car": ours("Kiang-v0", 1, track="circuit"),
        "state only, 4,096 cars": ours("KiangState-v0", 4096),
    }
    rates: dict[str, list[float]] = {name: [] for name in steppers}
    for _ in range(ROUNDS):
        for name, step in steppers.items():
            steps, started = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - started) < ROUND_SECONDS:
                steps += step()
            rates[name].append(steps / elapsed)
    medians = {name: statistics.median(found) for name, found in rates.items()}
    for name, rate in medians.items():
        print(f"{name:28} {rate:12,.0f} steps/s {rate / next(iter(medians.values())):8.1f}x")
    print(f"Kiang {kiang.__version__}")


if __name__ == "__main__":
    main()
