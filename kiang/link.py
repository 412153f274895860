"""Opens a vehicle loop to the laptops that may learn from it."""

from pathlib import Path

from kiang.assembly import Drive
from vehicle.config import CarConfig


def add_link(drive: Drive, config: CarConfig, home: Path) -> None:
    """It does nothing unless there are keys in `home`, the folder of car.toml."""
