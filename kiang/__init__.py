"""Kiang: a control stack for Raspberry Pi RC cars. Users import from this package alone."""

import importlib
import importlib.util
from pathlib import Path
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that `import kiang` costs nothing.
_PUBLIC = {
    "Camera": "vehicle.camera",
    "DonkeyPilot": "parts.donkey_pilot",
    "assemble": "kiang.assembly",
    "open_world": "kiang.worlds",
    "load_pilot": "kiang.pilots",
    "Car": "vehicle.car",
    "KiangError": "vehicle.errors",
    "Observation": "vehicle.world",
    "Person": "kiang.racing",
    "Race": "kiang.racing",
    "Pilot": "vehicle.pilot",
    "Stamped": "vehicle.loop",
    "Variety": "sim_bridge.builtin.variety",
    "Vehicle": "vehicle.loop",
    "View": "vehicle.view",
    "World": "vehicle.world",
    "WorldInfo": "vehicle.world",
    "Recording": "parts.recordings.recording",
    "open_recording": "parts.recordings.reader",
    "predict": "kiang.prediction",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'kiang' has no attribute {name!r}")
    return getattr(importlib.import_module(_PUBLIC[name]), name)


def _refuse_shadowed_packages() -> None:
    """Our other packages have everyday names, which a user's own `parts/` or `vehicle.py` can hide."""
    root = Path(__file__).resolve().parents[1]
    for name in ("calibration", "sim_bridge", "parts", "controllers", "srl", "vehicle"):
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parents[1] != root:
            raise ImportError(f"{spec.origin} hides Kiang's own `{name}` package. Rename it, or run `python -P`.")


_refuse_shadowed_packages()
