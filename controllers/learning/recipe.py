"""The settings of a training run. The defaults suit the built-in simulator on two cores."""

from typing import Literal, Self

from pydantic import Field, model_validator

from controllers.learned_pilot import PolicyShape
from vehicle.episodes import EpisodeRules
from vehicle.settings import Settings, Widths


class SacSettings(Settings):
    learning_rate: float = Field(2e-3, gt=0, le=1)
    """It falls towards zero over the second half of the run."""
    gamma: float = Field(0.95, gt=0, lt=1)
    """Discount per control step."""
    return_steps: int = Field(4, ge=1, le=50)
    """Rewards summed before the critic's own estimate takes over."""
    batch_size: int = Field(256, ge=1, le=65536)
    updates_per_step: float = Field(1 / 32, gt=0, le=100)
    """Gradient steps per control step. Simulated driving is cheap, so it is far below 1."""
    actor_interval: int = Field(2, ge=1)
    """Critic updates per actor update."""
    critic_hidden: Widths = (128, 128)
    critic_layer_norm: bool = False
    """Keeps the critics sane when each sample is used many times."""
    critic_latent: bool = False
    """Whether the critics see the latent even though they are told the car's state."""
    latent_noise: float = Field(0.0, ge=0)
    """Added to each latent that is learned from, so that a few frames cannot be learned by heart."""
    smoothness: float = Field(0.0, ge=0)
    """The actor's cost for the squared change in its steering (after CAPS, Mysore et al., 2021)."""
    polyak: float = Field(0.03, gt=0, le=1)
    """How far the target critics move towards the critics at each update."""
    buffer_size: int = Field(200_000, ge=100, le=50_000_000)
    reward_scale: float = Field(0.2, gt=0)
    caution: float = Field(0.0, ge=0)
    """A further cost of every crash, phased in from a quarter to half way through the run, once the pilot can steer."""
    first_entropy_weight: float = Field(0.02, gt=0)
    target_entropy: float = -1.0
    critic_warm_up: int = Field(1500, ge=0)
    """Updates that fit new critics to a pilot given with --from, before its actor may change."""


class Recipe(Settings):
    steps: int = Field(300_000, ge=1)
    """Control steps, over all cars, when neither --steps nor --minutes is given."""
    cars: int = Field(128, ge=1)
    """Driven at once, in a world that can."""
    steps_per_round: int = Field(1024, ge=1)
    """Control steps between new weights for the exploring pilot."""
    noise_seconds: float = Field(0.1, ge=0)
    """How long the exploration noise keeps its direction."""
    capped_share: float = Field(0.15, ge=0, le=1)
    """Share of the episodes driven under a random throttle cap."""
    critic_sees: Literal["truth", "telemetry", "inputs"] = "truth"
    """The simulator's full state if it tells it; or the offset, heading and speed; or only what the pilot sees."""
    mirror: bool = False
    """Also learn from each moment with left and right swapped."""
    validations: int = Field(4, ge=1, le=1000)
    """How often in the run the pilot is tried without noise. The best is kept."""
    validation_episodes: int = Field(64, ge=1)
    episode: EpisodeRules = EpisodeRules(max_seconds=10)
    policy: PolicyShape = PolicyShape()
    sac: SacSettings = SacSettings()

    @model_validator(mode="after")
    def _can_be_mirrored(self) -> Self:
        if self.mirror and self.critic_sees == "truth":
            raise ValueError("mirror needs critic_sees=telemetry or critic_sees=inputs")
        return self
