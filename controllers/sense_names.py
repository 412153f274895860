"""What a learned policy can observe, by name. It is apart from the senses so that `--help` need not load them."""

from typing import Literal, get_args

SenseName = Literal["latent", "pixels", "rays", "lane"]
SENSE_NAMES = get_args(SenseName)
