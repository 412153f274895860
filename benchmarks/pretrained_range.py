"""What a pilot handles in the built-in simulator, with one thing changed at a time, and how it recovers.

python -m benchmarks.pretrained_range [PILOT] [--episodes 50]

A run is clean if it keeps going for 8 s inside the lane. The sweeps use the `sim` conditions, whose tracks are clearly
marked, so that they show the one thing that changes. Recovery, caps and frame rates are also tried in `wild`.
"""

import argparse
import itertools
from typing import Any

import numpy as np

import kiang
from sim_bridge.builtin.conditions import CONDITIONS
from sim_bridge.builtin.simulator import Simulator
from sim_bridge.builtin.variety import Starts
from sim_bridge.tracks.layouts import Bend, loop
from vehicle.episodes import EpisodeRules, Referee
from vehicle.pilot import Pilot

USUAL = CONDITIONS["sim"]
SECONDS = 8
_VARIETY_OF = {"height": "camera_height", "pitch_deg": "camera_pitch_deg", "fov_deg": "camera_fov"}


def drive(pilot: Pilot, episodes: int, cap: float = 1.0, rejoin: bool = False, **options: Any) -> str:
    """With `rejoin` a run may leave the lane, and counts if it is driving along inside it for its last 2 of 5 s."""
    world = Simulator(cars=episodes, seed=1, view=pilot.view, **options)
    referee = Referee(world.info, EpisodeRules(), lambda move: np.zeros(episodes))
    pilot.start(world.info)
    commands, failed = np.zeros((episodes, 2), np.float32), np.zeros(episodes, bool)
    while world.now() < (5 if rejoin else SECONDS):
        step = referee.judge(world.observe(), commands)
        failed |= step.failed & (not rejoin or world.now() > 3)
        commands = pilot.step(step.observation, commands).clip(-1, [1, cap]).astype(np.float32)
        world.act(commands)
    speeds = step.observation.need("progress") / step.episode_seconds
    clean = ~failed & (speeds > 0.4)
    return f"{clean.mean():.0%} at {speeds[clean].mean() if clean.any() else 0:.1f} m/s"


def fixed(group: str, name: str, value: float) -> dict[str, Any]:
    changes = {name: value}
    if name == "fov_deg":  # keep the horizon where it was
        changes["pitch_deg"] = USUAL.camera.pitch_deg * value / USUAL.camera.fov_deg
    variety = USUAL.variety.model_copy(update={_VARIETY_OF.get(name, name): 0.0})
    return {group: getattr(USUAL, group).model_copy(update=changes), "variety": variety}


def course(width: float, radius: float) -> dict[str, Any]:
    """Straights, corners both ways and a hairpin, all of one radius."""
    run, turns = max(2.5, 2 * width), [90, 90, -90, 180, 90]
    straights = [run + 4 * radius + run, run, run, run, 2 * run + 2 * radius]
    return {"track": loop([Bend(*bend) for bend in zip(straights, itertools.repeat(radius), turns)], width)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pilot", nargs="?", default="pretrained")
    parser.add_argument("--episodes", type=int, default=50)
    arguments = parser.parse_args()
    pilot = kiang.load_pilot(arguments.pilot)
    for conditions, usual in CONDITIONS.items():
        steady = usual.variety.model_copy(update={"frame_period": 0.0})
        cases: dict[str, dict[str, Any]] = {
            "rejoins from half off the lane": {"rejoin": True, "starts": Starts(1.0, 0, extreme=True)},
            "rejoins from 45 degrees askew": {"rejoin": True, "starts": Starts(0, 45, extreme=True)},
            **{f"throttle cap {cap}": {"cap": cap} for cap in (0.3, 0.5)},
            **{f"{rate} frames a second": {"rate_hz": rate, "variety": steady} for rate in (20, 30, 60)},
        }
        for name, options in cases.items():
            print(f"{conditions}, {name}: {drive(pilot, 100, conditions=conditions, **options)}", flush=True)
    sweeps = {
        "lane width (m), 1.3 m corners": {value: course(value, 1.3) for value in (0.4, 0.6, 0.8, 1.2, 2.0)},
        "corner radius (m), 0.8 m lane": {value: course(0.8, value) for value in (0.5, 0.6, 0.8, 1.2)},
        "camera height (m)": {value: fixed("camera", "height", value) for value in (0.08, 0.12, 0.18, 0.25, 0.32)},
        "camera pitch (degrees)": {value: fixed("camera", "pitch_deg", value) for value in (5, 12, 20, 28, 35)},
        "field of view (degrees)": {value: fixed("camera", "fov_deg", value) for value in (62, 80, 110, 140, 160)},
        "top speed (m/s)": {value: fixed("car", "top_speed", value) for value in (2.0, 3.5, 4.5, 6.0)},
    }
    for name, sweep in sweeps.items():
        results = (f"{value}: {drive(pilot, arguments.episodes, **options)}" for value, options in sweep.items())
        print(f"{name}  " + "; ".join(results), flush=True)


if __name__ == "__main__":
    main()
