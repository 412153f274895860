"""Writes neutral and exits: python -P -m parts.actuator.neutral [car.toml]

With `--standby SETTINGS` it loads Donkeycar first, and writes only when it is sent a line. With `--after-service` it
stands in for the service that has just stopped, so that whoever wants the car waits for it.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from parts.actuator.loan import held_by_service, settings_in_use
from parts.actuator.lock import claim_car
from parts.actuator.protocol import unpack_config
from parts.actuator.wheels import open_at_neutral
from vehicle.errors import KiangError

if TYPE_CHECKING:
    from vehicle.config import CarConfig

RETRY_SECONDS = 2.0


def write_neutral(config: CarConfig) -> None:
    try:
        open_at_neutral(config, RETRY_SECONDS).settle()
    except (OSError, KiangError) as error:
        raise KiangError(f"neutral could not be written ({error}); cut the car's power") from error


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--standby"]:
        from parts.actuator.donkey_drive_trains import import_donkeycar

        import_donkeycar()
        if sys.stdin.readline():
            write_neutral(unpack_config(arguments[1]))
    elif arguments == ["--after-service"]:
        with held_by_service():
            if settings_in_use().exists():
                _claim_and_write(unpack_config(settings_in_use().read_text(encoding="utf-8")))
                settings_in_use().unlink()
            else:
                main([])
    else:
        from vehicle.config import load_config

        _claim_and_write(load_config(Path(arguments[0]) if arguments else None))


def _claim_and_write(config: CarConfig) -> None:
    claim = claim_car()
    write_neutral(config)
    os.close(claim)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KiangError as error:
        sys.exit(str(error))
    os._exit(0)  # a VESC's heartbeat thread would keep the process alive
