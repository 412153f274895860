"""Training a clone or a classifier on recordings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from controllers.actions import Actions
from controllers.imitation.classifier import Classifier
from controllers.imitation.clone import Clone
from controllers.imitation.demonstrations import Demonstrations, Drive
from controllers.imitation.recipe import usual_recipe
from controllers.imitation.training import Method, imitate
from controllers.learned_pilot import LearnedPilot
from controllers.learning.actor_graph import export_actor
from controllers.learning.networks import Actor, best_device
from controllers.policy_shape import PolicyShape
from kiang import __version__
from kiang.console import say
from kiang.pilots import SHIPPED_ENCODER, pilot_path
from kiang.training.job import Job, Trained
from parts.recordings.reader import open_recording
from parts.recordings.recording import Recording
from srl.encoder import Encoder
from srl.export import load_weights
from vehicle.errors import KiangError
from vehicle.run_folder import run_folder, unfinished
from vehicle.world import STEERING

_METHODS: dict[str, type[Method]] = {"clone": Clone, "classifier": Classifier}
_SIDE_CHECKS = 50
_DOUBTED_PERCENT = 0.5


def make_imitator(
    job: Job,
    data: Sequence[Path],
    name: Literal["clone", "classifier"],
    observe: str | None = None,
    encoder_path: Path | None = None,
    speed: float | None = None,
    throttle: float | None = None,
) -> Trained:
    """With a `speed` or a `throttle` to hold, it learns only to steer."""
    if speed and throttle:
        raise KiangError("give --speed or --throttle, not both")
    start = _starting_pilot(job, name, observe, encoder_path) if job.start else None
    recordings = [open_recording(path) for path in data]
    drives = _drives(recordings)
    recipe = usual_recipe(name, start.shape.observe if start else observe)
    policy = start.shape if start else _suited(recipe.policy, _METHODS[name], recordings[0], drives)
    policy = policy.model_copy(update={"actions": _paced(policy.actions, speed, throttle)})
    recipe = recipe.model_copy(update={"policy": policy}).overridden(job.overrides)
    _check(recipe.policy)
    encoder = start.encoder if start else _encoder(recipe.policy, encoder_path)
    shown = Demonstrations(drives, recipe)
    method = _METHODS[name](shown, recipe)
    budget = job.begin(name.capitalize(), recipe.steps(len(shown.training)))

    rng = np.random.default_rng(job.seed)
    torch.manual_seed(job.seed)
    torch.set_num_threads(1)  # these networks are too small to share out
    actor = Actor(recipe.policy, encoder, recipe.dropout).to(best_device())
    if start:
        load_weights(actor, start.actor)
    shown.read(recipe.policy.sense(encoder), run_folder(job.out), rng)
    score = imitate(actor, method, shown, recipe, budget, run_folder(job.out), rng)

    made = {
        "kiang": __version__,
        "learner": name,
        "recordings": [path.resolve().name for path in data],
        "seed": job.seed,
        "recipe": recipe.model_dump(exclude={"policy"}),
        "steps": budget.steps_done,
        "validation": score,
    }
    path = unfinished(job.out) if budget.interrupted and job.out.exists() else job.out
    LearnedPilot(_trusting(recipe.policy, shown), encoder, export_actor(actor), made).save(path)
    return Trained(path, budget.interrupted, made)


def _starting_pilot(job: Job, name: str, observe: str | None, encoder_path: Path | None) -> LearnedPilot:
    assert job.start
    start = LearnedPilot.load(pilot_path(job.start))
    if start.made.get("learner") != name:
        hint = f"; to learn on its encoder, use --encoder {job.start}" if start.encoder and name == "clone" else ""
        raise KiangError(f"--from must be a {name}, and {job.start} is not{hint}")
    if encoder_path or observe not in (None, start.shape.observe):
        raise KiangError(f"--from {job.start} fixes what it observes; leave out --observe and --encoder")
    return start


def _drives(recordings: Sequence[Recording]) -> list[Drive]:
    """A pilot's driving is copied only where there is no person's at all."""
    by_hand = any(recording.by_hand.any() for recording in recordings)
    drives = []
    for recording in recordings:
        commands = np.where(recording.by_hand[:, None], recording.commands, np.nan) if by_hand else recording.applied
        if not np.isfinite(commands[:, STEERING]).any():
            if not by_hand:
                raise KiangError(f"{recording.path} does not say how it was steered; use a tub or a Udacity recording")
            say(f"Leaving out {recording.path}: nobody steered by hand in it.")
            continue
        some = range(0, len(recording), len(recording) // _SIDE_CHECKS + 1)
        has_sides = any(recording.side_frame(i, side) is not None for i in some for side in ("left", "right"))
        pictures = recording.camera, recording.frame, recording.side_frame if has_sides else None
        drives.append(Drive(recording.driving_time, recording.first, commands.clip(-1, 1), recording.speed, *pictures))
    if not by_hand:
        say("Nobody steered by hand, so it learns from the pilot that drove.")
    return drives


def _suited(policy: PolicyShape, method: type[Method], first: Recording, drives: Sequence[Drive]) -> PolicyShape:
    """To the first recording's camera and rate, and to the driver. The commands are the recorded car's own."""
    driven = [(drive.commands[drive.driven], drive.speed[drive.driven]) for drive in drives]
    commands, speed = (np.concatenate(column) for column in zip(*driven, strict=True))
    pixels = policy.pixels.model_copy(update={"view": first.through_its_camera(policy.pixels.view)})
    policy = policy.model_copy(update={"pixels": pixels, "rate_hz": max(first.rate_hz, 1.0), "car": None})
    return method.suit(policy, commands, speed)


def _paced(actions: Actions, speed: float | None, throttle: float | None) -> Actions:
    if not (speed or throttle):
        return actions
    pace = {
        "hold_speed": speed,
        "hold_throttle": None,
        "min_throttle": throttle or 0.0,
        "max_throttle": throttle or 1.0,
    }
    return actions.model_copy(update=pace)


def _check(policy: PolicyShape) -> None:
    if policy.observe not in ("latent", "pixels") or policy.history or policy.speedometer:
        raise KiangError("a pilot learns from a recording's pictures alone: no rays, lane, history or speedometer")
    if policy.actions.max_throttle == 0:
        raise KiangError("the recordings show no forward throttle; say how fast to go with --speed or --throttle")


def _encoder(policy: PolicyShape, path: Path | None) -> Encoder | None:
    if policy.observe == "latent":
        return Encoder.load(pilot_path(path or SHIPPED_ENCODER))
    if path:
        raise KiangError("a pilot that observes pixels has no encoder; leave out --encoder")
    return None


def _trusting(policy: PolicyShape, shown: Demonstrations) -> PolicyShape:
    """Wherever the driver went is track, however little it looks like one to the encoder."""
    doubted = float(np.percentile(shown.confidence[np.concatenate([shown.training, shown.held_out])], _DOUBTED_PERCENT))
    return policy.model_copy(update={"least_confidence": min(policy.least_confidence, doubted / 2)})
