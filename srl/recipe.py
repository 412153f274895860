"""The settings of an encoder's training."""

from pydantic import Field

from srl.augmentation import Augmentation
from srl.encoder import EncoderShape
from vehicle.camera import Camera
from vehicle.settings import Settings
from vehicle.view import View


class EncoderRecipe(Settings):
    shape: EncoderShape = EncoderShape()
    augmentation: Augmentation = Augmentation()
    steps: int = Field(2500, ge=1)
    """Gradient steps, when neither --steps nor --minutes is given."""
    batch_size: int = Field(64, ge=2, le=4096)
    learning_rate: float = Field(3e-3, gt=0, le=1)
    kl_weight: float = Field(0.05, ge=0)
    """Of a VAE's KL divergence, against the picture's summed squared error."""
    picture_weight: float = Field(0.25, ge=0)
    """Of the picture's summed squared error, on simulator frames. On recordings it is 1."""
    road_weight: float = Field(0.1, ge=0)
    """Of the road's summed cross-entropy, on simulator frames."""
    lane_weight: float = Field(40.0, ge=0)
    """Of the lane's summed error in metres, on simulator frames."""
    anchor_weight: float = Field(10.0, ge=0)
    """With --from: of the latent's summed squared drift from the first encoder's. It keeps a policy working."""
    decoded_share: float = Field(1 / 8, gt=0, le=1)
    """Share of a batch of simulator frames that is decoded. The lane is far cheaper, and teaches more."""
    sheets: int = Field(5, ge=1, le=1000)
    """How many times in the run it validates and writes a reconstruction sheet."""


PLAIN = EncoderRecipe(shape=EncoderShape(view=View(camera=Camera()), hidden=96), steps=1800)
"""For the simulator's `sim` conditions."""
WILD = EncoderRecipe(
    # Every car has another camera, so there is none to remap frames to, and the horizon may be higher.
    shape=EncoderShape(
        view=View(width=80, height=40, crop_top=0.2, crop_bottom=0.1), channels=(16, 32, 64, 64), hidden=160
    ),
    augmentation=Augmentation(noise=0.02, shadow=0.1, blur=0.3),
    steps=24_000,
    batch_size=128,
    learning_rate=2e-3,
    picture_weight=0.1,
    road_weight=0.06,
    decoded_share=1 / 16,
    sheets=20,
)
RECORDED = EncoderRecipe(steps=2000, batch_size=32)
"""Every recorded frame is decoded, which costs more."""
ADAPTING = EncoderRecipe(steps=800, batch_size=32, learning_rate=1e-3)
