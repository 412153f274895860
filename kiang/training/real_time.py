"""Training in a world that does not wait. This process drives, without PyTorch, and another one learns."""

import importlib.util
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from controllers.learning.live import Driver
from controllers.learning.messages import Message, PipeStreams
from kiang.agent_view import add_agent_view
from kiang.assembly import assemble
from kiang.console import say
from kiang.drive_operators import add_phone_page
from kiang.driving import prompt_loop
from kiang.signals import ended_by_signals
from kiang.training.lesson import Lesson
from parts import channels
from parts.practice import Practice
from srl.encoder import Encoder
from vehicle.activity import doing
from vehicle.config import CarConfig
from vehicle.episodes import Referee, Reward
from vehicle.errors import KiangError
from vehicle.rollout import rollout
from vehicle.world import World

_SILENT_SECONDS = 7.0
"""A simulator may start its clock at the first command, and may give up on us if that is long in coming."""
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Watching:
    """How a person follows a real-time run."""

    listen: tuple[str, int] | None = None
    save_unfamiliar: Path | None = None


def train_in_real_time(
    lesson: Lesson, encoder: Encoder | None, world: World, reward: Reward, watching: Watching
) -> tuple[Path, bool]:
    """Returns where the pilot is, and whether the run was interrupted."""
    with doing(None), _learner_process(lesson) as streams, ended_by_signals():
        driver = Driver(streams, lesson.recipe, encoder, world.info.patient)

        def ready() -> bool:
            driver.listen(0)
            return driver.explorer is not None

        try:
            say("Starting the learner.")
            importlib.import_module("parts.operators.phone")  # now, while no frame is waiting for an answer
            with doing("Loading PyTorch"):
                stand_by(world, ready, _SILENT_SECONDS)
            if not driver.over:
                _explore(lesson, world, reward, driver, watching)
        except KeyboardInterrupt:
            if driver.explorer is None:
                raise
            driver.end(interrupted=True)
        except KiangError as error:
            if driver.result or not driver.explorer:
                raise
            driver.end(interrupted=True, trouble=str(error))
        world.close()  # or the car would keep its last command while the learner finishes
        while driver.result is None:
            driver.listen(_POLL_SECONDS)
    return Path(driver.result["path"]), driver.result["interrupted"]


def stand_by(world: World, ready: Callable[[], bool], silent_seconds: float = 0.0) -> None:
    """Until `ready()`, keep a world that does not wait alive with neutral commands, after `silent_seconds` of none."""
    answer_from, answered = time.monotonic() + silent_seconds, False
    while not ready():
        if world.info.waits or time.monotonic() < answer_from:
            time.sleep(_POLL_SECONDS)
        else:
            world.observe()
            world.act(np.zeros((world.info.cars, 2), np.float32))
            answered = True
            time.sleep(_POLL_SECONDS * world.info.patient)
    if answered:
        world.reset(np.ones(world.info.cars, bool))


def _explore(lesson: Lesson, world: World, reward: Reward, driver: Driver, watching: Watching) -> None:
    explorer, rules = driver.explorer, lesson.recipe.episode
    assert explorer
    if world.info.cars > 1:  # the vehicle loop has one seat
        for step, commands in rollout(world, explorer, rules, reward):
            driver.report(step, commands)
            if driver.over:
                return
    drive = assemble(world, explorer, put_back=False)
    practice = Practice(world, Referee(world.info, rules, reward), driver, drive.controls.safety)
    drive.add(practice, [channels.OBSERVATION, channels.STEERING, channels.THROTTLE])
    view = add_agent_view(drive, watching.save_unfamiliar)
    say(f"Watch it learn at {add_phone_page(drive, watching.listen, CarConfig()).links[0]}")
    with prompt_loop():
        drive.start()
    if advice := view.advice():
        say(advice)


@contextmanager
def _learner_process(lesson: Lesson) -> Iterator[PipeStreams]:
    """It is deaf to the terminal's Ctrl-C, and saves and ends by itself if this process dies."""
    if importlib.util.find_spec("torch") is None:
        raise ModuleNotFoundError(name="torch")
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "kiang.training.learner_process"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    assert process.stdin and process.stdout
    try:
        with closing(PipeStreams(process.stdout, process.stdin)) as streams:
            streams.send(Message(lesson.model_dump(mode="json"), {}))
            yield streams
    except EOFError:
        raise KiangError(
            f"the learner's process ended with status {process.wait()}; repeat the command to resume"
        ) from None
    except KeyboardInterrupt:
        process.kill()
        raise
    finally:
        process.wait()
