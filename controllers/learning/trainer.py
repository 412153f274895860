"""Training in a world that waits. One thread drives while another learns, in rounds, so a seed repeats its run."""

import itertools
import math
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from controllers.evaluation import evaluate, summarise
from controllers.learned_pilot import LearnedPilot
from controllers.learning.apprentice import Apprentice
from controllers.learning.experience import Experience, Explorer
from controllers.learning.run import Run
from controllers.learning.tally import Tally
from vehicle.episodes import Reward
from vehicle.errors import KiangError
from vehicle.rollout import rollout
from vehicle.world import World

OnValidation = Callable[[float, dict[str, Any]], None]
"""Takes the run's progress, from 0 to 1, and a validation's figures. It may raise, to give up on the run."""


def train(
    apprentice: Apprentice,
    world: World,
    validation_world: Callable[[], World],
    reward: Reward,
    run: Run,
    on_validation: OnValidation | None = None,
    incumbent: LearnedPilot | None = None,
) -> Path:
    """Train until the run's budget is spent, and return where the best pilot is.

    `validation_world()` opens a world that gives the same episodes each time. The `incumbent` is the pilot that is at
    the run's `out` now, and stays there if it does better in them.
    """
    recipe, budget, cars = apprentice.recipe, run.budget, world.info.cars
    explorer, tally = Explorer(apprentice.pilot(0), recipe, apprentice.seed + budget.steps_done), Tally()
    steps = rollout(world, explorer, recipe.episode, reward)

    def drive(moments: int) -> list[Experience]:
        gathered = []
        for step, commands in itertools.islice(steps, moments):
            tally.watch(step)
            gathered.append(explorer.experience(step, commands))
        return gathered

    def validate(pilot: LearnedPilot) -> tuple[LearnedPilot, dict[str, Any]]:
        with validation_world() as proving_ground:
            results = summarise(evaluate(proving_ground, pilot, recipe.validation_episodes, recipe.episode, reward))
        return pilot, {name: results[name] for name in ("episodes", "failed", "mean_return")}

    def offer(pilot: LearnedPilot, validation: dict[str, Any]) -> None:
        run.offer(pilot, validation)
        if on_validation:
            on_validation(min(pilot.made["steps"] / budget.steps, 1) if budget.steps else budget.progress, validation)

    learner = apprentice.learner(drive(1)[0].truth.shape[1], run.saved_state)
    explorer.actor.weights = apprentice.weights()
    validating: Future[tuple[LearnedPilot, dict[str, Any]]] | None = None
    validations, fresh_steps = int(budget.progress * recipe.validations), 0
    round_steps = min(recipe.steps_per_round, recipe.ppo.rollout_steps if recipe.learner == "ppo" else math.inf)
    with run, _taking_short_turns(world), ThreadPoolExecutor(2) as pool:
        while not budget.over:
            wanted = min(round_steps, (budget.steps or math.inf) - budget.steps_done)
            driving = pool.submit(drive, math.ceil(wanted / cars))
            metrics = learner.learn(fresh_steps, budget.progress)
            try:
                moments = driving.result()
            except KiangError as error:
                raise run.abandon(apprentice.pilot(budget.steps_done), learner, str(error)) from error
            for moment in moments:
                learner.remember(moment)
            explorer.actor.weights = apprentice.weights()
            fresh_steps = len(moments) * cars
            run.spend(fresh_steps, tally.summary(), metrics)
            if validations + 1 <= budget.progress * recipe.validations < recipe.validations:
                validations += 1
                if validating:
                    offer(*validating.result())
                validating = pool.submit(validate, apprentice.pilot(budget.steps_done))
            elif validating and validating.done():
                offer(*validating.result())
                validating = None
            run.keep_if_due(lambda: apprentice.pilot(budget.steps_done))
            run.checkpoint_if_due(learner)
        if validating:
            offer(*validating.result())
        offer(*validate(apprentice.pilot(budget.steps_done)))
        return run.finish(learner, validate(incumbent)[1] if incumbent and not budget.interrupted else None)


@contextmanager
def _taking_short_turns(world: World) -> Iterator[None]:
    """Or a game, which is drawn in Python, would keep the learner waiting 5 ms after each tensor operation."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4 if world.info.own_commands else interval)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
