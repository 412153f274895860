"""`kiang service`."""

from contextlib import suppress

import click

from vehicle.errors import KiangError


@click.group("service")
def command() -> None:
    """On a deployed car: the service that makes it ready at boot."""


@command.command()
def disable() -> None:
    """Stop it, now and at boot, so that another program such as Donkeycar can have the car."""
    from parts.actuator import loan

    _need_release()
    with loan.borrowed():
        _switch("disable")
    click.echo("The service is off, and the camera and the drive train are free. `kiang service enable` undoes this.")


@command.command()
def enable() -> None:
    """Start it, now and at boot."""
    _need_release()
    _switch("enable")
    click.echo("The service is on, and the car is disarmed.")


@command.command(hidden=True)
def run() -> None:
    """What systemd runs."""
    with suppress(KeyboardInterrupt):
        from kiang.deployment.service import run_service

        _need_release()
        run_service()


def _need_release() -> None:
    from kiang.deployment.on_car.releases import Releases
    from parts.actuator.loan import car_home

    if not Releases(car_home()).current:
        raise KiangError("Kiang was not deployed to this computer as this user; log in to the car, and run this there")


def _switch(action: str) -> None:
    from kiang.deployment.on_car.system import SERVICE, sudo

    sudo("systemctl", action, "--now", SERVICE)
