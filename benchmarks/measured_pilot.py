"""What the measurements in car.toml do for `pretrained` on a car that is not the usual one.

python -m benchmarks.measured_pilot [--episodes 40]

Each car is drawn around the stated one, and drives one lap of an unseen loop.
"""

import argparse
import statistics
from dataclasses import replace

import numpy as np

from controllers.evaluation import evaluate
from kiang.pilots import load_pilot
from sim_bridge.builtin.simulator import Simulator
from sim_bridge.rewards import ProgressReward
from vehicle.car import Car
from vehicle.episodes import EpisodeRules

CARS = {
    "usual": Car(),
    "trim 0.2, dead band 0.25": Car(steering_trim=0.2, dead_band=0.25),
    "trim -0.3, dead band 0.4": Car(steering_trim=-0.3, dead_band=0.4),
    "7 m/s, 35 degrees of lock": Car(top_speed=7, full_lock_deg=35),
}


def drive(car: Car, measured: bool, episodes: int) -> tuple[int, float]:
    """Clean laps, and their median speed."""
    pilot = load_pilot("pretrained")
    world = Simulator(cars=episodes, view=pilot.view, car=car)
    world.info = replace(world.info, measured=frozenset(Car.model_fields if measured else ()))
    results = evaluate(world, pilot, episodes, EpisodeRules(laps=1), ProgressReward())
    speeds = [episode.speed for episode in results if episode.clean]
    return len(speeds), statistics.median(speeds or [np.nan])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=40)
    episodes = parser.parse_args().episodes
    for name, car in CARS.items():
        without, measured = ("{} clean at {:.2f} m/s".format(*drive(car, told, episodes)) for told in (False, True))
        print(f"{name:28} of {episodes}: unmeasured {without}, measured {measured}", flush=True)


if __name__ == "__main__":
    main()
