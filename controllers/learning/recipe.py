"""The settings of a training run. The defaults suit the built-in simulator on two cores."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from controllers.policy_shape import PolicyShape
from vehicle.episodes import EpisodeRules
from vehicle.settings import Settings, Widths

LearnerName = Literal["sac", "ppo", "dqn", "ddpg"]


class LearnerSettings(Settings):
    learning_rate: float = Field(2e-3, gt=0, le=1)
    """It falls towards zero over the second half of the run."""
    gamma: float = Field(0.95, gt=0, lt=1)
    """Discount per control step."""
    batch_size: int = Field(256, ge=1, le=65536)
    reward_scale: float = Field(0.2, gt=0)
    latent_noise: float = Field(0.0, ge=0)
    """Added to each latent that is learned from, so that a few frames cannot be learned by heart."""
    critic_warm_up: int = Field(1500, ge=0)
    """Updates that fit new critics to a pilot given with --from, before its actor may change."""


class ReplaySettings(LearnerSettings):
    return_steps: int = Field(4, ge=1, le=50)
    """Rewards summed before the critic's own estimate takes over."""
    updates_per_step: float = Field(1 / 32, gt=0, le=100)
    """Gradient steps per control step. Simulated driving is cheap, so it is far below 1."""
    polyak: float = Field(0.03, gt=0, le=1)
    """How far the target networks move towards the trained ones at each update."""
    buffer_size: int = Field(200_000, ge=100, le=50_000_000)
    caution: float = Field(0.0, ge=0)
    """A further cost of every crash, phased in from a quarter to half way through the run, once the pilot can steer."""


class CriticSettings(Settings):
    critic_hidden: Widths = (128, 128)
    critic_layer_norm: bool = False
    """Keeps the critics sane when each sample is used many times."""
    critic_latent: bool = False
    """Whether the critics see the latent, or whatever the pilot observes, even though they are told the car's state."""
    smoothness: float = Field(0.0, ge=0)
    """A continuous actor's cost for the squared change in its steering."""


class SacSettings(ReplaySettings, CriticSettings):
    actor_interval: int = Field(2, ge=1)
    """Critic updates per actor update."""
    first_entropy_weight: float = Field(0.02, gt=0)
    target_entropy: float = -1.0
    loyalty: tuple[Annotated[float, Field(ge=0)], Annotated[float, Field(ge=0)]] = (0.0, 0.0)
    """The actor's costs for straying from the steering, and from the throttle, of a pilot given with --from."""


class DdpgSettings(ReplaySettings, CriticSettings):
    actor_interval: int = Field(2, ge=1)
    """Critic updates per actor update."""
    actor_pace: float = Field(0.5, gt=0, le=10)
    """The actor's learning rate, as a share of the critic's."""
    first_noise: float = Field(0.5, gt=0, le=1.6)
    last_noise: float = Field(0.15, gt=0, le=1.6)
    """The spread of the exploration noise falls from the first to this."""
    saturation: float = Field(0.003, ge=0)
    """The actor's cost for pushing against its limits, where it has no gradient to come back by."""
    loyalty: float = Field(1.0, ge=0)
    last_loyalty: float = Field(0.0, ge=0)
    """The actor's cost for straying from a pilot given with --from falls from the first to this."""


class DqnSettings(ReplaySettings):
    double: bool = True
    """The trained network picks the next action, and the target network values it."""
    dueling: bool = True
    """Q is the state's value plus each action's advantage."""
    first_epsilon: float = Field(1.0, ge=0, le=1)
    last_epsilon: float = Field(0.03, ge=0, le=1)
    """The share of random choices falls from the first to this, over `exploring_share` of the run."""
    exploring_share: float = Field(0.2, gt=0, le=1)
    critic_warm_up: int = Field(300, ge=0)
    """Updates that fit a new state value to a pilot given with --from, before its advantages may change."""


class PpoSettings(LearnerSettings, CriticSettings):
    rollout_steps: int = Field(4096, ge=2, le=10_000_000)
    """Control steps, over all cars, between updates."""
    epochs: int = Field(4, ge=1, le=100)
    gae_lambda: float = Field(0.85, ge=0, le=1)
    clip: float = Field(0.2, gt=0, lt=1)
    entropy_weight: float = Field(0.0, ge=0)
    first_noise: float = Field(0.5, gt=0, le=1.6)
    """The spread of a continuous policy's actions at the start. It learns the rest."""
    saturation: float = Field(0.003, ge=0)
    """A continuous actor's cost for pushing against its limits."""
    critic_warm_up: int = Field(300, ge=0)
    """Updates that fit a new critic to a pilot given with --from, before its actor may change."""


class Recipe(Settings):
    learner: LearnerName = "sac"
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
    keep_safest: bool = True
    """The best pilot is the one with the fewest crashes. Otherwise only the return counts."""
    episode: EpisodeRules = EpisodeRules(max_seconds=10)
    policy: PolicyShape = PolicyShape()
    frame_skip: int = Field(4, ge=1, le=25)
    """In `carracing`, each command lasts this many frames, and only the last is drawn."""
    sac: SacSettings = SacSettings()
    ppo: PpoSettings = PpoSettings()
    dqn: DqnSettings = DqnSettings()
    ddpg: DdpgSettings = DdpgSettings()

    @property
    def settings(self) -> LearnerSettings:
        """Those of its own learner."""
        return getattr(self, self.learner)

    @model_validator(mode="after")
    def _has_its_kind_of_actions(self) -> Self:
        if self.learner != "ppo" and self.policy.actions.discrete != (self.learner == "dqn"):
            kinds = "buckets, incremental, grid or own" if self.learner == "dqn" else "continuous"
            raise ValueError(f"{self.learner} needs actions that are {kinds}, not {self.policy.actions.kind}")
        return self

    @model_validator(mode="after")
    def _can_be_mirrored(self) -> Self:
        if self.mirror and self.critic_sees == "truth":
            raise ValueError("mirror needs critic_sees=telemetry or critic_sees=inputs")
        return self
