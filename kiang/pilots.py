"""Loads the pilot that a file or a built-in name stands for."""

from pathlib import Path

from controllers.learned_pilot import LearnedPilot
from vehicle.errors import KiangError
from vehicle.pilot import Pilot
from vehicle.settings import nearest

_SHIPPED = Path(__file__).parent / "shipped"
SHIPPED_ENCODER = _SHIPPED / "pretrained.pilot"


def shipped_pilots() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.pilot"))}


def pilot_path(name: str | Path) -> Path:
    """The file of a shipped pilot, or else `name` itself."""
    shipped = shipped_pilots()
    path = shipped.get(str(name).lower(), Path(name))
    if not path.exists() and not path.suffix and path.name == str(name):
        raise KiangError(f"there is no pilot or file called {name}; {nearest(path.name, shipped)}")
    return path


def load_pilot(name: str | Path) -> Pilot:
    return LearnedPilot.load(pilot_path(name))
