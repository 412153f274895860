"""Plays a pilot over a recording, open loop."""

from collections.abc import Iterator

import numpy as np

from parts.recordings.recording import Recording
from parts.recordings.replay import Replay
from vehicle.pilot import Percept, Pilot
from vehicle.progress import tracked
from vehicle.world import STEERING


def predict(pilot: Pilot, recording: Recording, stop: int | None = None) -> np.ndarray:
    """Steering and throttle [frames, 2], for the frames before `stop`."""
    return np.array([command for command, _ in predictions(pilot, recording, stop)], np.float32).reshape(-1, 2)


def predictions(
    pilot: Pilot, recording: Recording, stop: int | None = None
) -> Iterator[tuple[np.ndarray, Percept | None]]:
    """Each frame's command and percept. The pilot gets the frames, in order, and its own past outputs only."""
    world = Replay(recording)
    pilot.start(world.info)
    commands = np.zeros((len(recording), 2), np.float32)
    for i in tracked("Predicting", range(len(recording))[:stop]):
        applied = np.zeros((1, 2), np.float32) if recording.first[i] else commands[[i - 1]]
        observation = world.observe()
        percept = pilot.perceive(observation)
        commands[i] = pilot.decide(observation, percept, applied)[0]
        world.act(commands[[i]])
        yield commands[i], percept


def steering_correlation(commands: np.ndarray, recording: Recording, part: slice = slice(None)) -> float | None:
    """With the person's steering, over `part` of the frames. None where nobody steered, or either never turned."""
    by_hand = recording.by_hand[part]
    pair = np.stack([commands[part, STEERING][by_hand], recording.commands[part, STEERING][by_hand]])
    if pair.shape[1] < 3 or np.ptp(pair, axis=1).min() == 0:
        return None
    return float(np.corrcoef(pair)[0, 1])
