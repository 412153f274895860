"""A run's recipe: a preset, under what `--from` fixes, under `--set`, under what the world fixes."""

from collections.abc import Sequence
from typing import Literal, get_args

from pydantic import Field

from controllers.actions import ActionSet
from controllers.learned_pilot import LearnedPilot
from controllers.learning.recipe import LearnerName, Recipe, ReplaySettings
from controllers.policy_shape import PolicyShape
from controllers.sense_names import SenseName
from controllers.translation import as_translated, scale_of
from kiang.training.job import is_wild
from kiang.training.presets import ADAPTING, AMONG_TRAFFIC, GOING_ON, ON_THE_CAR, PASSING, preset_settings
from sim_bridge.rewards import RewardSettings
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.settings import Settings
from vehicle.world import NEAREST_CARS, WorldInfo

RecipeName = Literal["fast", "frugal", "game", "car", "polish"]
LEARNERS: tuple[LearnerName, ...] = get_args(LearnerName)

_FRUGAL_RATE_HZ = 20.0
_HEAVY_CAR_LAG, _HEAVY_CAR_PACE, _HEAVY_CAR_THROTTLE = 1.0, 0.25, 0.55
_LANE_WHEELBASES = 1.75  # an outside simulator's off-track limit may lie far beyond its lane


class NewEncoder(Settings):
    """For `--encoder new`."""

    frames: int = Field(2000, ge=20, le=50_000)
    steps: int = Field(2500, ge=1)


class PilotRecipe(Recipe):
    reward: RewardSettings = RewardSettings()
    new_encoder: NewEncoder = NewEncoder()


def recipe_for(world: WorldInfo, cars_asked: int) -> RecipeName:
    """Steps are cheap only in a world that waits, and can drive as many cars as it is asked to."""
    if world.own_commands:
        return "game"
    return "fast" if world.waits and world.cars >= cars_asked else "frugal"


def preset(
    name: RecipeName,
    world: WorldInfo | None = None,
    learner: LearnerName = "sac",
    observe: SenseName = "latent",
    actions: ActionSet | None = None,
) -> PilotRecipe:
    """What a learner uses untouched. Every learner takes every observation."""
    if name in ON_THE_CAR:
        recipe = preset("frugal", None, learner, observe, actions).overridden(ON_THE_CAR[name].split())
        scaled = _in_seconds(recipe, world) if world else recipe
        # The encoder sees where the lane's edge is.
        return scaled.model_copy(update={"reward": scaled.reward.model_copy(update={"max_half_width": None})})
    recipe = PilotRecipe().overridden(preset_settings(name, learner, observe, actions))
    if world and world.traffic:
        recipe = recipe.overridden([*AMONG_TRAFFIC, f"policy.cars_ahead={NEAREST_CARS * (observe == 'lane')}"])
        if (name, learner, observe) == ("fast", "dqn", "lane"):
            recipe = recipe.overridden(PASSING.split())
    if world and observe == "latent" and world.car.motor_lag > _HEAVY_CAR_LAG and scale_of(Car(), world.car) < 1:
        recipe = recipe.overridden(["policy.speedometer=true"])  # its last few commands say little of its speed
    return _in_seconds(recipe, world) if world and name == "frugal" else recipe


def chosen_recipe(
    name: RecipeName,
    world: WorldInfo | None,
    learner: LearnerName,
    observe: SenseName | None,
    start: LearnedPilot | None,
    overrides: Sequence[str],
) -> PilotRecipe:
    """`world` is None while it is not yet open."""
    if start and observe not in (None, start.shape.observe):
        raise KiangError(f"the pilot given with --from observes {start.shape.observe}; leave out --observe or --from")

    def layered(observe: SenseName, actions: ActionSet | None) -> PilotRecipe:
        recipe = preset(name, world, learner, observe, actions)
        if start:
            if start.shape.actions.discrete or not recipe.policy.actions.discrete:  # or its last layer is new
                recipe = recipe.overridden(GOING_ON)
            if name == "fast" and is_wild(start.made.get("world")) and not recipe.policy.actions.discrete:
                recipe = recipe.overridden(ADAPTING)
            recipe = recipe.model_copy(update={"policy": _inherited(start.shape, recipe)})
        chosen = recipe.overridden(overrides)
        if chosen.policy.actions.hold_speed != recipe.policy.actions.hold_speed:
            return _for_another_speed(recipe, keep_limits=bool(start)).overridden(overrides)
        return chosen

    # The preset depends on the observation and the actions, which `overrides` may change.
    recipe = layered(start.shape.observe if start else observe or "latent", None)
    recipe = layered(recipe.policy.observe, recipe.policy.actions.kind)
    if recipe.learner != learner:
        raise KiangError(f"--set cannot change the learner; run `kiang train {recipe.learner}`")
    if start and world and world.traffic and start.shape.observe == "lane" and not start.shape.cars_ahead:
        raise KiangError(
            "the pilot given with --from does not see other cars, so it cannot learn to pass; leave it out"
        )
    if world and world.physical:
        unmeasured = tuple(sorted({*recipe.policy.unmeasured, *(set(Car.model_fields) - world.measured)}))
        recipe = recipe.model_copy(update={"policy": recipe.policy.model_copy(update={"unmeasured": unmeasured})})
    if start and name in ON_THE_CAR:  # from the first frame, it must drive as it does when deployed
        return recipe
    return recipe.model_copy(update={"policy": _in_world(recipe.policy, world, start)}) if world else recipe


def _for_another_speed(recipe: PilotRecipe, keep_limits: bool) -> PilotRecipe:
    """A preset's throttle limits were not chosen for it. A pilot's own may be there for safety."""
    actions = recipe.policy.actions
    highest = actions.max_throttle if keep_limits else 1.0
    freed = {"min_throttle": min(actions.min_throttle, 0), "max_throttle": highest, "hold_throttle": None}
    policy = recipe.policy.model_copy(update={"actions": actions.model_copy(update=freed)})
    return recipe.model_copy(update={"policy": policy})


def _inherited(shape: PolicyShape, recipe: PilotRecipe) -> PolicyShape:
    """The pilot's own shape, with other actions if this learner cannot use its own."""
    actions, usual = shape.actions, recipe.policy.actions
    if usual.discrete and not actions.discrete:
        actions = actions.model_copy(update=usual.model_dump(include={"kind", "buckets", "grid", "increments"}))
        if not actions.hold_speed:  # within both the pilot's limits and the preset's
            highest = min(actions.max_throttle, usual.max_throttle)
            lowest = min(max(actions.min_throttle, usual.min_throttle), highest)
            limits = {"min_throttle": lowest, "max_throttle": highest, "hold_speed": usual.hold_speed}
            actions = actions.model_copy(update=limits)
    elif recipe.learner in ("sac", "ddpg") and actions.discrete:
        if actions.kind == "incremental":
            raise KiangError(f"{recipe.learner} cannot go on from a pilot with incremental actions; use dqn or ppo")
        lowest = actions.max_throttle if actions.kind == "buckets" and not actions.hold_speed else actions.min_throttle
        actions = actions.model_copy(update={"kind": "continuous", "min_throttle": lowest})
    return shape.model_copy(update={"actions": actions})


def _in_world(policy: PolicyShape, world: WorldInfo, start: LearnedPilot | None) -> PolicyShape:
    actions = policy.actions
    actions.check_speed(world.car)
    if actions.kind == "own" and not actions.own:
        if not world.own_commands:
            raise KiangError(f"{world.name} has no actions of its own; choose buckets, incremental or grid")
        actions = actions.model_copy(update={"own": world.own_commands})
    car = world.car
    if start and start.shape.car:  # its commands stay translated, so that it begins as it drives when deployed
        car = as_translated(start.shape.car, car, world.measured - start.shape.allows_for(world))
    fixed = {"rate_hz": world.rate_hz, "car": car, "actions": actions}
    fixed |= {"holds": world.frame_skip > 1, "game": bool(world.own_commands)}
    guessed = tuple(sorted(set(Car.model_fields) - world.measured)) if world.guessed else ()
    unmeasured = policy.unmeasured if world.physical else ()
    return policy.model_copy(update=fixed | {"guessed": guessed, "unmeasured": unmeasured})


def _in_seconds(recipe: PilotRecipe, world: WorldInfo) -> PilotRecipe:
    """It looks as many seconds ahead, and learns as much from each second, whatever the world's rate."""
    learner, settings, steps = recipe.learner, recipe.settings, world.rate_hz / _FRUGAL_RATE_HZ
    changes = [
        f"steps={round(recipe.steps * steps)}",
        f"{learner}.gamma={settings.gamma ** (1 / steps)}",
        f"{learner}.reward_scale={settings.reward_scale / steps}",
        f"reward.crash={recipe.reward.crash * steps}",
        f"reward.max_half_width={_LANE_WHEELBASES * world.car.wheelbase}",
        f"policy.history={min(round(recipe.policy.history * steps), 100)}",
    ]
    if isinstance(settings, ReplaySettings):
        changes += [
            f"{learner}.return_steps={min(max(round(settings.return_steps * steps), 1), 50)}",
            f"{learner}.updates_per_step={settings.updates_per_step / steps}",
            f"{learner}.caution={settings.caution * steps}",
        ]
    if world.car.motor_lag > _HEAVY_CAR_LAG:  # it cannot make a corner without its brake, or from flat out
        highest = min(recipe.policy.actions.max_throttle, _HEAVY_CAR_THROTTLE)
        changes += ["policy.actions.min_throttle=-0.3", f"policy.actions.max_throttle={highest}"]
        if recipe.policy.actions.kind == "buckets":  # or at a fixed throttle
            changes.append(f"policy.actions.hold_speed={_HEAVY_CAR_PACE * world.car.top_speed}")
    recipe = recipe.overridden(changes)
    if world.waits:
        return recipe
    # Putting the car back takes real time, and teaches nothing.
    return recipe.model_copy(update={"episode": recipe.episode.model_copy(update={"max_seconds": None})})
