"""Judges a car that has no position sensor, by the lane that its encoder saw, its throttle and its takeovers."""

import numpy as np

from controllers.learning.experience import Experience
from controllers.learning.messages import State
from controllers.learning.recipe import Recipe
from controllers.learning.tally import Tally
from srl.encoder import Encoder
from vehicle.episodes import Referee, Reward
from vehicle.world import Observation, WorldInfo

_NARROWEST = 0.1  # metres of half width, whatever a doubtful frame suggests
_LIMIT = 5.0


class Judge:
    """Makes an observation of what the car noted, so that every reward works as it does in a simulator."""

    def __init__(self, world: WorldInfo, recipe: Recipe, reward: Reward, encoder: Encoder) -> None:
        lane_points = 0 if recipe.critic_sees == "inputs" else encoder.shape.lane_size // 2
        self.truth_size = lane_points and lane_points + 6
        self.tally = Tally()
        self._world, self._referee = world, Referee(world, recipe.episode, reward)
        self._before: Observation | None = None
        """None between two episodes."""
        self._applied = np.zeros((1, 2), np.float32)

    def experience(self, noted: State) -> Experience:
        """From a moment that `Student` logged. Its inputs have a second row if it has a mirrored twin."""
        seen = self._observation(noted)
        step = self._referee.judge(seen, self._applied)
        self.tally.watch(step)
        ended, cars = step.ended | noted["ended"], len(noted["inputs"])
        self._before, self._applied = None if ended[0] else seen, noted["applied"]
        truth = np.array([self._truth(seen, noted, side) for side in (1, -1)[:cars]], np.float32)
        verdict = (column.repeat(cars) for column in (step.reward, step.failed, ended))
        return Experience(noted["inputs"], truth, noted["action"], *verdict)

    def _observation(self, noted: State) -> Observation:
        before = None if noted["first"][0] else self._before
        time, speed = noted["time"], noted["speed"]
        driven = speed * (time - before.time) if before else np.zeros(1)
        place = {}
        if "lane" in noted:
            lane = noted["lane"]
            nearest, (ahead, left) = lane[:, 0], (lane[:, 1] - lane[:, 0]).T
            bearing = np.arctan2(left, ahead)
            place = {
                "lane": lane,
                "offset": nearest[:, 0] * np.sin(bearing) - nearest[:, 1] * np.cos(bearing),
                "half_width": np.maximum(noted["half_width"], _NARROWEST),
                "heading_error": -bearing,
            }
            driven = driven * np.cos(bearing) * noted["confidence"]
        progress = before.need("progress") + driven if before else driven
        return Observation(
            time, np.array([not before]), speed=speed, progress=progress, crashed=noted["crashed"], **place
        )

    def _truth(self, seen: Observation, noted: State, side: int) -> np.ndarray:
        """Scaled to about ±1. `side` is -1 for the mirrored twin."""
        if not self.truth_size:
            return np.zeros(0)
        lane, half_width = seen.need("lane")[0], seen.need("half_width")
        across = 2 * seen.need("offset") / half_width
        sideways = [across, 3 * seen.need("heading_error"), lane[:, 1] / (0.3 + 0.3 * np.hypot(*lane.T))]
        pace = seen.need("speed") / self._world.car.top_speed
        others = [np.abs(across) - 1, 3 * half_width - 1.5, noted["confidence"] - 1, 4 * pace - 2]
        return np.concatenate([side * np.concatenate(sideways), *others]).clip(-_LIMIT, _LIMIT)
