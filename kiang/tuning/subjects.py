"""What can be tuned, what is worth searching for each, and how one choice of settings is scored."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, cast

import numpy as np

from calibration.lap_trial import Aims, Runs
from controllers.evaluation import evaluate
from controllers.imitation.recipe import usual_recipe
from controllers.learned_pilot import LearnedPilot
from controllers.learning.recipe import LearnerName
from controllers.sense_names import SenseName
from controllers.tracking.pilot import TrackingPilot
from kiang.controller_tuning import controller, proving_ground, score
from kiang.pilots import load_pilot, pilot_path
from kiang.registry import CONTROLLERS
from kiang.training.job import Job, Trained
from kiang.training.recipes import chosen_recipe
from kiang.worlds import WorldRequest, is_built_in, open_world, world_kind
from sim_bridge.rewards import ProgressReward
from vehicle.episodes import EpisodeRules, Transition
from vehicle.errors import KiangError
from vehicle.run_folder import unfinished
from vehicle.settings import nearest_file

Report = Callable[[float], None]
"""Takes the score so far, and raises if the trial is not worth finishing."""

_EPISODES, _EPISODE_SECONDS, _ROUNDS = 32, 10.0, 3
_GAIN_RATIO, _PACE_RATIO = 2.0, 1.25
_REPLAY = "return_steps=1:8 polyak=0.01:0.3"
_LEARNER_RANGES = {
    "sac": f"{_REPLAY} target_entropy=-3:0",
    "ddpg": f"{_REPLAY} first_noise=0.2:0.8 actor_pace=0.1:1",
    "dqn": f"{_REPLAY} last_epsilon=0.005:0.2 exploring_share=0.05:0.6",
    "ppo": "first_noise=0.2:0.8 epochs=1:8 gae_lambda=0.7:0.97 clip=0.1:0.4",
}


class Interrupted(Exception):
    """A signal cut the training short, so its score says nothing of its settings."""


@dataclass(frozen=True)
class Subject(ABC):
    """It is sent to other processes and machines. Every trial has the same seed, so that only the settings differ."""

    kind: str
    fixed: tuple[str, ...]
    """Assignments that every trial has."""
    seed: int
    world: str
    request: WorldRequest
    observe: str | None = None
    start: Path | None = None
    encoder: Path | None = None
    steps: int | None = None
    data: tuple[Path, ...] = ()

    meaning: ClassVar[str]
    """Of a score. Higher is always better."""

    @property
    def side_by_side(self) -> bool:
        """An outside simulator has room for one trial at a time."""
        return not world_kind(self.world).outside

    @abstractmethod
    def settings(self, changes: Sequence[str] = ()) -> dict[str, Any]:
        """All of them. Raises `KiangError` if the changes are not allowed."""

    @property
    def knows_settings(self) -> bool:
        """False if they depend on what the world turns out to be."""
        return True

    @abstractmethod
    def usual_ranges(self) -> list[str]: ...

    @abstractmethod
    def score(self, changes: Sequence[str], report: Report) -> float: ...

    def _job(self, folder: str, changes: Sequence[str]) -> Job:
        return Job(Path(folder, "trial.pilot"), self.seed, self.steps, None, self.start, (*self.fixed, *changes))


class Controller(Subject):
    meaning = "log speed, less the costs of `kiang calibrate`: 0.01 is 1% of lap time"

    def settings(self, changes: Sequence[str] = ()) -> dict[str, Any]:
        return self._pilot(changes).settings.model_dump()

    def usual_ranges(self) -> list[str]:
        pilot, ranges = self._pilot(()), []
        with proving_ground(pilot, self.world, self.request, 1) as (_, source):
            for name, (low, high) in pilot.settings.tuned(source).items():
                value = getattr(pilot.settings.gains(source), name)
                ratio = _PACE_RATIO if name in ("top_speed", "cornering") else _GAIN_RATIO
                ranges.append(f"{source}.{name}={max(value / ratio, low):.4g}:{min(value * ratio, high):.4g}")
        return ranges

    def score(self, changes: Sequence[str], report: Report) -> float:
        pilot, rounds = self._pilot(changes), list[Runs]()
        for number in range(_ROUNDS):
            if rounds:
                report(-Runs.joined(rounds).cost(Aims()))
            rounds.append(score(pilot, self.world, replace(self.request, seed=_ROUNDS * self.seed + number), _EPISODES))
        return -Runs.joined(rounds).cost(Aims())

    def _pilot(self, changes: Sequence[str]) -> TrackingPilot:
        return controller(self.kind, [*self.fixed, *changes], str(self.start) if self.start else None)


class Learner(Subject):
    """Its pilots are all scored by the default reward, so that a search of the reward cannot win by paying more."""

    meaning = "mean return on tracks that it did not train on"

    @property
    def knows_settings(self) -> bool:
        return is_built_in(self.world)

    def settings(self, changes: Sequence[str] = ()) -> dict[str, Any]:
        start = LearnedPilot.load(pilot_path(self.start)) if self.start else None
        kind, observe = cast(LearnerName, self.kind), cast(SenseName | None, self.observe)
        return chosen_recipe("fast", None, kind, observe, start, [*self.fixed, *changes]).model_dump()

    def usual_ranges(self) -> list[str]:
        ranges = f"learning_rate=0.0003:0.01 gamma=0.85:0.99 {_LEARNER_RANGES[self.kind]}"
        return [f"{self.kind}.{text}" for text in ranges.split()]

    def score(self, changes: Sequence[str], report: Report) -> float:
        from kiang.training.pilots import make_pilot

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            job = self._job(folder, changes)

            def on_validation(progress: float, _: object) -> None:
                if progress < 1:
                    report(self._drive(unfinished(job.out)))

            trained = make_pilot(
                job,
                self.world,
                self.encoder,
                learner=cast(LearnerName, self.kind),
                observe=cast(SenseName | None, self.observe),
                request=self.request,
                on_validation=on_validation,
            )
            return self._drive(_finished(trained).path)

    def _drive(self, path: Path) -> float:
        pilot, progress = load_pilot(path), ProgressReward()

        def reward(move: Transition) -> np.ndarray:
            return progress(move) if move.after.score is None else move.after.score - move.before.need("score")

        episodes = _EPISODES if is_built_in(self.world) else _ROUNDS
        request = replace(self.request, cars=episodes, seed=self.seed + 1, purpose="validate", view=pilot.view)
        with open_world(self.world, replace(request, frames=pilot.view is not None)) as world:
            rules = EpisodeRules(max_seconds=world.info.episode_seconds or _EPISODE_SECONDS)
            return float(np.mean([each.total_reward for each in evaluate(world, pilot, episodes, rules, reward)]))


class Imitator(Subject):
    meaning = "balanced accuracy, or a clone's steering RMSE negated, on held-out frames"

    def settings(self, changes: Sequence[str] = ()) -> dict[str, Any]:
        return usual_recipe(self.kind, self.observe).overridden([*self.fixed, *changes]).model_dump()

    def usual_ranges(self) -> list[str]:
        calming = "dropout=0:0.5" if self.settings()["policy"]["observe"] == "pixels" else "latent_noise=0:1"
        return ["learning_rate=0.0003:0.01", "weight_decay=0.01:1", "mirror=0:0.5", calming]

    def score(self, changes: Sequence[str], report: Report) -> float:
        from kiang.training.imitation import make_imitator

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            kind = cast(Literal["clone", "classifier"], self.kind)
            trained = make_imitator(self._job(folder, changes), self.data, kind, self.observe, self.encoder)
        scores = _finished(trained).made["validation"]
        return float(-scores["steering_rmse"] if kind == "clone" else scores["balanced_accuracy"])


def _finished(trained: Trained) -> Trained:
    if trained.interrupted:
        raise Interrupted
    return trained


def subject_of(kind: str, **given: Any) -> Subject:
    family = Controller if kind in CONTROLLERS else Imitator if kind in ("clone", "classifier") else Learner
    subject = family(kind, **given)
    if world_kind(subject.world).physical:
        raise KiangError("a search needs many runs; tune in the simulator, which car.toml makes like your car")
    if bool(subject.data) != (family is Imitator):
        raise KiangError("give --data for a clone or a classifier, and for nothing else")
    if missing := [path for path in subject.data if not path.exists()]:
        raise KiangError(f"--data {missing[0]} does not exist{nearest_file(missing[0])}")
    if family is Controller and (subject.observe or subject.encoder or subject.steps):
        raise KiangError("--observe, --encoder and --steps are for learners; for the camera, use --set lane=camera")
    return subject
