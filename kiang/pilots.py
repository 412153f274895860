"""Loads the pilot that a file or a built-in name stands for."""

from pathlib import Path

from controllers.latent_pilot import LatentPilot
from vehicle.pilot import Pilot


def load_pilot(name: str | Path) -> Pilot:
    return LatentPilot.load(Path(name))
