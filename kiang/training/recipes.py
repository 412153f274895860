"""The two recipes for training a pilot: one where steps are cheap, and one where they are scarce."""

from typing import Literal

from pydantic import Field

from controllers.learning.recipe import Recipe
from sim_bridge.rewards import RewardSettings
from vehicle.settings import Settings
from vehicle.world import WorldInfo

RecipeName = Literal["fast", "frugal"]

WILD_DRIVING = ("reward.crash=22", "reward.off_centre=0.7", "reward.steering_change=4", "sac.smoothness=0.25")
"""Under `wild` conditions some crashes cannot be helped, and a dearer one teaches the pilot to crawl."""
ADAPTING = (*WILD_DRIVING, "sac.learning_rate=0.0005", "sac.target_entropy=-2")
"""For going on from a pilot that learned there: the same aims, in smaller steps."""


class NewEncoder(Settings):
    """For `--encoder new`."""

    frames: int = Field(2000, ge=20, le=50_000)
    steps: int = Field(2500, ge=1)


class PilotRecipe(Recipe):
    reward: RewardSettings = RewardSettings()
    new_encoder: NewEncoder = NewEncoder()


_FRUGAL = (
    "steps=6000",
    "cars=1",
    "steps_per_round=8",
    "noise_seconds=0.2",
    "capped_share=0",
    "critic_sees=telemetry",
    "mirror=true",
    "validations=2",
    "validation_episodes=4",
    "episode.max_seconds=30",
    "reward.crash=2",
    "reward.steering_change=0.3",
    "sac.learning_rate=1e-3",
    "sac.batch_size=128",
    "sac.updates_per_step=4",
    "sac.critic_layer_norm=true",
    "sac.critic_latent=true",
    "sac.latent_noise=0.3",
    "sac.smoothness=0.15",
    "sac.return_steps=3",
    "sac.reward_scale=1",
    "sac.caution=15",
    "sac.polyak=0.02",
)
_FRUGAL_RATE_HZ = 20.0
_HEAVY_CAR_LAG = 1.0
_LANE_WHEELBASES = 1.75  # an outside simulator's off-track limit may lie far beyond its lane


def recipe_for(world: WorldInfo, cars_asked: int) -> RecipeName:
    """Steps are cheap only in a world that waits, and can drive as many cars as it is asked to."""
    return "fast" if world.waits and world.cars >= cars_asked else "frugal"


def preset(name: RecipeName, world: WorldInfo | None = None) -> PilotRecipe:
    """The frugal one looks as many seconds ahead, and learns as much from each second, whatever the world's rate."""
    if name == "fast":
        return PilotRecipe()
    recipe = PilotRecipe().overridden(_FRUGAL)
    if world is None:
        return recipe
    sac, steps = recipe.sac, world.rate_hz / _FRUGAL_RATE_HZ
    recipe = recipe.overridden(
        [
            f"steps={round(recipe.steps * steps)}",
            f"sac.gamma={sac.gamma ** (1 / steps)}",
            f"sac.return_steps={min(max(round(sac.return_steps * steps), 1), 50)}",
            f"sac.updates_per_step={sac.updates_per_step / steps}",
            f"sac.reward_scale={sac.reward_scale / steps}",
            f"sac.caution={sac.caution * steps}",
            f"reward.crash={recipe.reward.crash * steps}",
            f"reward.max_half_width={_LANE_WHEELBASES * world.car.wheelbase}",
            # A light car that may stop learns to crawl, and a heavy one cannot make a corner without its brake.
            f"policy.actions.min_throttle={-0.3 if world.car.motor_lag > _HEAVY_CAR_LAG else 0.25}",
            f"policy.history={min(max(round(recipe.policy.history * steps), 1), 100)}",
        ]
    )
    if world.waits:
        return recipe
    # Putting the car back takes real time, and teaches nothing.
    return recipe.model_copy(update={"episode": recipe.episode.model_copy(update={"max_seconds": None})})
