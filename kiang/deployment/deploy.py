"""`kiang deploy`: finds what the car lacks, sends it, and has the car switch over."""

import io
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from kiang.deployment.connection import Connection
from kiang.deployment.on_car import wire
from kiang.deployment.on_car.access import ACCESS_FILE, Access
from kiang.deployment.on_car.installer import CONFIG_FILE
from kiang.deployment.on_car.releases import Release
from kiang.deployment.shipment import Shipment, paired_keys
from kiang.deployment.wheels import SYSTEMS, WheelCache
from parts.link.keys import KEY_FILE
from vehicle.config import CarConfig, parse_config
from vehicle.errors import KiangError
from vehicle.progress import progress_bar
from vehicle.settings import dotted

_MACHINES = ("aarch64", "x86_64")
_PASSWORD_TRIES = 3


def deploy(
    car: Connection, config_text: str | None, pilots: Sequence[str], removed: Collection[str], dry_run: bool
) -> dict[str, Any]:
    """`config_text` is the laptop's car.toml."""
    facts = car.ask("facts", files=[CONFIG_FILE, ACCESS_FILE, KEY_FILE])
    cache, on_car = _cache_for(facts), facts["files"]
    config, differences = _effective_config(config_text, on_car.get(CONFIG_FILE))
    earlier = Release.parse(facts["release"]) if facts["release"] else None
    shipment = Shipment(pilots, config, earlier, removed)
    files = {ACCESS_FILE: Access.new().text(), CONFIG_FILE: config_text}
    files = {name: text for name, text in files.items() if text is not None and name not in on_car}
    system_plan = car.ask("system_plan", access=(on_car | files)[ACCESS_FILE])
    result = {
        "plan": [*system_plan, *_plan(shipment, cache, earlier, files)],
        "differences": differences,
        "calibrated": config.calibrated,
        "pilot": shipment.pilot,
        "pilots": sorted(shipment.pilots),
    }
    if dry_run:
        return result
    car.ask("need_idle")
    password = _sudo_password(car, facts["user"]) if system_plan else None
    release = shipment.release(cache)
    _send(car, {digest: shipment.parcels[digest] for digest in sorted(release.parcels - set(facts["stored"]))})
    if (keys := paired_keys(on_car.get(KEY_FILE))) != on_car.get(KEY_FILE):
        files[KEY_FILE] = keys
    return result | car.ask("install", release=asdict(release), files=files, password=password)


def roll_back(car: Connection, dry_run: bool) -> dict[str, Any]:
    history = car.ask("facts", files=[])["history"]
    if len(history) < 2:
        raise KiangError("the car has no earlier release to return to")
    result = {"plan": [f"check release {history[1]}, and switch to it from release {history[0]}"]}
    if dry_run:
        return result
    car.ask("need_idle")
    return result | car.ask("roll_back", name=history[1])


def car_config(text: str | None) -> CarConfig:
    return CarConfig() if text is None else parse_config(text, Path(f"the car's {CONFIG_FILE}"))


def _cache_for(facts: Mapping[str, Any]) -> WheelCache:
    if facts["bits"] != 64 or facts["machine"] not in _MACHINES:
        raise KiangError(
            "the car's system is not 64-bit, so there is no onnxruntime for it; flash 64-bit Raspberry Pi OS"
        )
    if facts["python"] not in SYSTEMS:
        raise KiangError(f"the car has Python {facts['python']}; flash Raspberry Pi OS Bookworm or Trixie")
    return WheelCache(facts["python"], facts["machine"])


def _effective_config(here: str | None, on_car: str | None) -> tuple[CarConfig, list[dict[str, Any]]]:
    """The settings that the car will run on, and where the laptop's differ from them."""
    config = car_config(here if on_car is None else on_car)
    if here is None:
        return config, []
    theirs, ours = (dotted(each.model_dump(mode="json")) for each in (config, car_config(here)))
    rows = ({"setting": name, "car": theirs.get(name), "here": ours.get(name)} for name in theirs | ours)
    return config, [row for row in rows if row["car"] != row["here"]]


def _plan(shipment: Shipment, cache: WheelCache, earlier: Release | None, files: Collection[str]) -> Iterator[str]:
    if pins := shipment.new_pins(cache.python):
        extras, missing = ",".join(sorted(shipment.extras)), len(cache.missing(pins))
        yield f"install {len(pins)} packages for [{extras}] on {SYSTEMS[cache.python].name} ({missing} to download)"
    if not earlier or earlier.code != shipment.code:
        yield "install this computer's Kiang"
    before = earlier.pilots if earlier else {}
    for name, digest in shipment.pilots.items():
        if before.get(name) != digest:
            yield f"{'replace' if name in before else 'add'} the pilot {name}"
    yield from (f"remove the pilot {name}" for name in before if name not in shipment.pilots)
    if CONFIG_FILE in files:
        yield f"give the car this computer's {CONFIG_FILE}"
    yield f"check the release on the car, and start it disarmed with the pilot {shipment.pilot}"


def _sudo_password(car: Connection, user: str) -> str | None:
    if car.ask("sudo_accepts", password=None):
        return None
    for _ in range(_PASSWORD_TRIES if sys.stdin.isatty() else 0):
        password: str = click.prompt(f"Password for sudo on the car, as {user}", hide_input=True, err=True)
        if car.ask("sudo_accepts", password=password):
            return password
    raise KiangError(f"setting the car up needs sudo, which refused {user}; run this in a terminal, to give a password")


def _send(car: Connection, parcels: Mapping[str, bytes]) -> None:
    with progress_bar("Sending", sum(map(len, parcels.values())), layout="") as bar:
        for digest, parcel in parcels.items():
            wire.send(car.requests, do="store", digest=digest, size=len(parcel))
            wire.copy(io.BytesIO(parcel), car.requests, len(parcel), bar)
            car.answer()
