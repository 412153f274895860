"""Loads the pilot that a file or a built-in name stands for."""

from pathlib import Path

from controllers.learned_pilot import LearnedPilot
from vehicle.pilot import Pilot

_SHIPPED = Path(__file__).parent / "shipped"
SHIPPED_ENCODER = _SHIPPED / "simulator.encoder"


def pilot_path(name: str | Path) -> Path:
    """The file of a shipped pilot, or else `name` itself."""
    shipped = {path.stem: path for path in _SHIPPED.glob("*.pilot")}
    return shipped.get(str(name).lower(), Path(name))


def load_pilot(name: str | Path) -> Pilot:
    return LearnedPilot.load(pilot_path(name))
