"""Loads the pilot that a file or a built-in name stands for."""

from pathlib import Path

from controllers.learned_pilot import LearnedPilot
from vehicle.pilot import Pilot

SHIPPED_ENCODER = Path(__file__).parent / "shipped" / "simulator.encoder"


def load_pilot(name: str | Path) -> Pilot:
    return LearnedPilot.load(Path(name))
