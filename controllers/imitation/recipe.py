"""The settings for learning from recordings."""

from pydantic import Field

from controllers.imitation.viewpoints import Viewpoints
from controllers.pictures import Pixels
from controllers.policy_shape import PolicyShape
from vehicle.settings import Settings
from vehicle.view import View

_FEWEST_STEPS, _MOST_STEPS = 600, 30_000


class ImitationRecipe(Settings):
    policy: PolicyShape
    viewpoints: Viewpoints = Viewpoints()
    epochs: float = Field(gt=0, le=10_000)
    """Examples drawn for each recorded frame, when neither --steps nor --minutes is given."""
    batch_size: int = Field(ge=2, le=4096)
    learning_rate: float = Field(2e-3, gt=0, le=1)
    weight_decay: float = Field(0.1, ge=0, le=10)
    dropout: float = Field(0.0, ge=0, lt=1)
    """After each convolution."""
    latent_noise: float = Field(0.3, ge=0, le=10)
    """Added to each latent that is learned from, so that frames cannot be learned by heart."""
    mirror: float = Field(0.4, ge=0, le=1)
    """Share of the examples with left and right swapped."""
    held_out: float = Field(0.2, gt=0, le=0.5)
    """Share of each recording, at its end, on which the pilot is scored."""
    finish_on_all: bool = True
    """Once it has been scored, it learns from that share too."""
    threshold: float | None = Field(None, ge=0, lt=1)
    """Steering up to this counts as straight, for a classifier. By default it suits the driver."""

    def steps(self, frames: int) -> int:
        return min(max(round(self.epochs * frames / self.batch_size), _FEWEST_STEPS), _MOST_STEPS)


# None of these sees its past commands: a network that does learns to repeat them, and ignores the road.
CLONE_ON_LATENTS = ImitationRecipe(
    policy=PolicyShape(history=0, sequence=4), viewpoints=Viewpoints(smear_both_edges=False), epochs=40, batch_size=128
)
CLONE_ON_PIXELS = ImitationRecipe(
    policy=PolicyShape(
        observe="pixels",
        history=0,
        pixels=Pixels(view=View(width=80, height=40, crop_top=0.2, crop_bottom=0.1), frames=2, strides=(2, 2, 2)),
    ),
    epochs=20,
    batch_size=32,
)
CLASSIFIER = ImitationRecipe(
    policy=PolicyShape(
        observe="pixels",
        history=0,
        pixels=Pixels(
            view=View(width=80, height=32, crop_top=0.2, crop_bottom=0.15),
            filter="gradient",
            frames=2,
            channels=(16, 32),
            kernels=(3, 3),
            strides=(1, 1),
            pool=True,
        ),
        hidden=(128, 64),
    ),
    # A small correction changes no class, so it must be shown strays that outweigh a corner's own steering.
    viewpoints=Viewpoints(share=0.7, reach=1.0, turn_deg=12, steering_per_height=0.6, steering_per_radian=1.8),
    epochs=8,
    batch_size=32,
    finish_on_all=False,
)


def usual_recipe(name: str, observe: str | None) -> ImitationRecipe:
    return CLASSIFIER if name == "classifier" else CLONE_ON_PIXELS if observe == "pixels" else CLONE_ON_LATENTS
