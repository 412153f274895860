"""Loads a model that Donkeycar trained, with the settings of the car folder that it lies in."""

import logging
import os
from pathlib import Path
from typing import Any, NoReturn

from controllers.donkeycar.setup import DonkeySetup
from kiang.donkey_import import DonkeyConfig
from vehicle.bundle import MAX_BYTES
from vehicle.errors import KiangError
from vehicle.pilot import StoredPilot


def load_tflite(path: Path) -> StoredPilot:
    if not path.is_file():
        raise KiangError(f"there is no model file at {path}")
    if path.stat().st_size > MAX_BYTES:
        raise KiangError(f"{path} is over {MAX_BYTES >> 20} MB, the limit for a pilot")
    from controllers.donkeycar.model import DonkeyModel, Network

    try:
        network = Network(path.read_bytes())
        size = dict(zip(("IMAGE_H", "IMAGE_W", "IMAGE_DEPTH"), network.input_shape, strict=False))
        return DonkeyModel(network, _setup(path, size))
    except KiangError as error:
        raise KiangError(f"{path} cannot be used: {error}") from error


def refuse(path: Path) -> NoReturn:
    """For the formats that need TensorFlow, TensorRT or PyTorch."""
    raise KiangError(
        f"{path} is a {path.suffix} model, and of Donkeycar's formats Kiang runs only .tflite; "
        f"name the {path.with_suffix('.tflite').name} that `donkey train` writes beside a Keras model"
    )


def config_files(model: Path) -> list[Path]:
    """Those that hold a model's settings, myconfig.py first. Donkeycar keeps them one folder above models/."""
    beside = Path(os.path.normpath(model.absolute())).parent  # without any `..`, but still through a linked models/
    for folder in (beside, beside.parent):
        if found := [folder / name for name in ("myconfig.py", "config.py") if (folder / name).is_file()]:
            return found
    return []


def _setup(model: Path, defaults: dict[str, Any]) -> DonkeySetup:
    path = next(iter(config_files(model)), None)
    if path is None:
        logging.getLogger(__name__).warning(
            "%s has no myconfig.py beside it or one folder up, so it sees whole frames. "
            "If it was trained with a crop, put that file there.",
            model,
        )
        return DonkeySetup.parse(defaults, "its input")
    config = DonkeyConfig(path)
    stated = {name: config.need(name, None) for name in DonkeySetup.model_fields if name in config.values}
    return DonkeySetup.parse(defaults | stated, str(path))
