"""`--encoder new`: collecting frames in a world, and training an encoder on them, for someone who has nothing yet."""

import itertools
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from controllers.learning.checkpoint import read_checkpoint
from controllers.learning.experience import check_trainable
from controllers.wanderer import Wanderer
from kiang.console import say
from kiang.training.job import Job, short_name
from kiang.training.lesson import without_address
from kiang.training.real_time import stand_by
from kiang.training.recipes import PilotRecipe
from parts.recordings.writer import Moment, TubWriter
from srl.encoder import Encoder
from vehicle.activity import doing
from vehicle.episodes import EpisodeRules
from vehicle.errors import KiangError
from vehicle.pilot import Percept
from vehicle.progress import progress_bar
from vehicle.rollout import rollout
from vehicle.run_folder import run_folder
from vehicle.safety import Mode
from vehicle.world import Observation, World


def new_encoder(job: Job, world_name: str, world: World, recipe: PilotRecipe, fresh: bool) -> Path:
    """The encoder and its frames are kept beside the logs, where a later run in the same world finds them."""
    place = "-".join(re.findall(r"\w+", short_name(without_address(world_name)).lower()))
    frames, encoder = run_folder(job.out) / f"frames-{place}", run_folder(job.out) / "new.encoder"
    steps = recipe.new_encoder.steps
    made = Encoder.load(encoder).made if encoder.exists() and not fresh else {}
    if (made.get("recordings"), made.get("steps")) == ([frames.name], steps):
        say(f"Using {encoder}; --fresh would make another.")
        return encoder
    if not fresh and (earlier := read_checkpoint(job.out)) and not earlier.header["finished"]:
        raise KiangError(f"{encoder.parent} holds an unfinished run with another encoder; add --fresh to discard it")
    say("1/3  Collecting frames")
    _collect(world, recipe, frames)
    say("2/3  Training an encoder on them")
    encoder.unlink(missing_ok=True)
    options = ["--data", frames, "--out", encoder, "--seed", job.seed, "--steps", steps]
    # In its own process, since this one has a simulator to answer.
    command = [sys.executable, "-P", "-m", "kiang", "train", "encoder", *map(str, options)]
    with doing(None), subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as training:
        try:
            stand_by(world, lambda: training.poll() is not None)
        except KiangError as error:
            say("The simulator has gone. Finishing the encoder.")
            if not training.wait():
                raise KiangError(f"{error}\nRepeat the command to go on with {encoder}.") from error
        finally:
            training.kill()
    if training.returncode:
        raise KiangError(f"the encoder was not trained, for the reason above; its frames are in {frames}")
    say("3/3  Learning to drive")
    return encoder


class _Collector(Wanderer):
    def __init__(self, recipe: PilotRecipe) -> None:
        self._recipe = recipe.model_copy(update={"critic_sees": "telemetry"})

    def perceive(self, observation: Observation) -> Percept | None:
        check_trainable(observation, self._world, self._recipe)
        return None


def _collect(world: World, recipe: PilotRecipe, folder: Path) -> None:
    """The tub holds one car's drive after another, so that its end can be held out for validation."""
    cars, wanted = world.info.cars, recipe.new_encoder.frames
    every = max(round(world.info.rate_hz / 10), 1) if world.info.waits else 1  # neighbouring frames look alike
    steps = rollout(world, _Collector(recipe), EpisodeRules(), lambda move: np.zeros(cars))
    drives: list[list[Moment]] = [[] for _ in range(cars)]
    with progress_bar("Frames", wanted) as bar:
        for step, commands in itertools.islice(steps, 0, every * -(-wanted // cars), every):
            seen = step.observation
            for car, (steering, throttle) in enumerate(commands.tolist()):
                moment = Moment(seen.need("frame")[car], float(seen.time[car]), Mode.PILOT, first=not drives[car])
                drives[car].append(moment._replace(steering=steering, throttle=throttle))
            bar.update(min(cars, wanted - bar.n))
    world.reset(np.ones(cars, bool))
    shutil.rmtree(folder, ignore_errors=True)
    with TubWriter(folder, world.info) as tub:
        for drive in drives:
            tub.write(drive)
