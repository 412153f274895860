"""The replay buffer: a ring of moments, read as n-step transitions."""

from typing import NamedTuple

import numpy as np

from controllers.learning.experience import Experience


class Transitions(NamedTuple):
    inputs: np.ndarray
    truth: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    """Discounted, over the steps up to `next_inputs`."""
    discount: np.ndarray
    """What the value of `next_inputs` is worth: nothing after a failure, but in full after a time limit."""
    next_inputs: np.ndarray
    next_truth: np.ndarray


class ReplayBuffer:
    """Each moment is stored once, pictures as bytes. A policy's `stack` of them is put together when it is read."""

    def __init__(self, capacity: int, steps: int, gamma: float, stack: int | None = None) -> None:
        self._capacity, self._steps, self._gamma, self._stack = capacity, steps, gamma, stack
        self._columns: dict[str, np.ndarray] = {}
        self._cars = self._rows = self._added = 0
        self._starts = 0
        """How many moments a transition can start from."""

    def add(self, moment: Experience) -> None:
        if not self._columns:
            self._cars = len(moment.reward)
            self._rows = max(self._capacity // self._cars, 2 * self._steps) + (self._stack or 0)
            self._columns = {
                name: np.zeros((self._rows * self._cars, *value.shape[1:]), value.dtype)
                for name, value in moment._asdict().items()
            }
        if self._added >= self._rows:
            self._starts -= self._going_on(self._added)
        for column, value in zip(self._columns.values(), moment, strict=True):
            column[self._row(self._added)] = value
        if self._added >= self._steps:
            self._starts += self._going_on(self._added - self._steps)
        self._added += 1

    def _row(self, number: int) -> slice:
        start = number % self._rows * self._cars
        return slice(start, start + self._cars)

    def _going_on(self, number: int) -> int:
        return self._cars - np.count_nonzero(self._columns["ended"][self._row(number)])

    def can_sample(self) -> bool:
        return self._starts > 0

    def sample(self, count: int, rng: np.random.Generator) -> Transitions:
        stored, size = Experience(**self._columns), self._rows * self._cars
        oldest, newest = max(self._added - self._rows, 0) * self._cars, (self._added - self._steps) * self._cars
        start = rng.integers(oldest, newest, count) % size
        while (last := stored.ended[start]).any():  # what follows an episode's last moment is another episode
            start[last] = rng.integers(oldest, newest, last.sum()) % size

        end, going = start, np.ones(count, bool)
        reward, discount = np.zeros(count, np.float32), np.ones(count, np.float32)
        for _ in range(self._steps):
            end = (end + going * self._cars) % size
            reward += going * discount * stored.reward[end]
            discount[going] *= self._gamma
            going &= ~stored.ended[end]
        discount *= ~stored.failed[end]
        truth, next_truth = stored.truth.take(start, axis=0), stored.truth.take(end, axis=0)
        return Transitions(
            self._inputs(start), truth, stored.action[start], reward, discount, self._inputs(end), next_truth
        )

    def latest(self, count: int) -> Experience:
        """As many of the last `count` moments as it holds, oldest first, as [moments, cars, ...]."""
        places = self._places(count)
        moments = Experience(*(column[places] for column in self._columns.values()))
        return moments._replace(inputs=self._inputs(places)) if self._stack else moments

    def _places(self, count: int) -> np.ndarray:
        rows = np.arange(max(self._added - min(count, self._rows), 0), self._added) % max(self._rows, 1)
        return rows[:, None] * self._cars + np.arange(self._cars)

    def _inputs(self, places: np.ndarray) -> np.ndarray:
        """A stack reaches back no further than the start of its episode, or the oldest moment held."""
        if self._stack:
            oldest, stack = max(self._added - self._rows, 0) % self._rows, [places]
            for _ in range(self._stack - 1):
                before = (stack[0] - self._cars) % (self._rows * self._cars)
                at_start = self._columns["ended"][before] | (stack[0] // self._cars == oldest)
                stack.insert(0, np.where(at_start, stack[0], before))
            places = np.stack(stack, axis=-1)
        return self._columns["inputs"].take(places, axis=0)

    def state(self) -> dict[str, np.ndarray]:
        """The moments held, oldest first, as [moments, cars, ...]."""
        return {name: column[self._places(self._rows)] for name, column in self._columns.items()}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        if state:
            state["ended"][-1] = True  # those drives do not go on
            for moment in zip(*(state[name] for name in Experience._fields), strict=True):
                self.add(Experience(*moment))
