"""Tells an operator how to reach a deployed car."""

import time
from typing import Any
from urllib.parse import urlsplit

from kiang.console import say
from kiang.deployment.connection import Connection
from kiang.deployment.on_car.access import ACCESS_FILE, Access
from kiang.deployment.on_car.system import HOTSPOT_ADDRESS
from vehicle.errors import KiangError

_STARTING = "the service is starting; try again in a moment"
_POLL_SECONDS = 0.2


def ask_directions(car: Connection, patience_seconds: float = 0) -> dict[str, Any]:
    """It waits that long for a service that is starting, as it does after a boot and after each calibration."""
    facts = car.ask("facts", files=[ACCESS_FILE])
    if not (facts["history"] and ACCESS_FILE in facts["files"]):
        if car.ask("installing_from_card"):
            raise KiangError(
                "the car is still installing Kiang from its card, for which it needs the internet; try again in a few "
                "minutes. If it is stuck, /boot/firmware/kiang/problem.txt on the car says why"
            )
        raise KiangError("the car has no release yet; install one with `kiang deploy`")
    give_up = time.monotonic() + patience_seconds
    if patience_seconds and service_trouble(**car.ask("service")) == _STARTING:
        say("Waiting for the service to start")
    while (trouble := service_trouble(**(service := car.ask("service")))) == _STARTING and time.monotonic() < give_up:
        time.sleep(_POLL_SECONDS)
    links = [] if trouble else service["status"]["links"]
    if links and not urlsplit(links[0]).netloc.startswith(("127.", "[")):
        links.append(_moved(links[0], f"{facts['host']}.local"))
    hotspot = hotspot_of(Access.parse(facts["files"][ACCESS_FILE]), links[0] if links else None)
    return {"release": facts["history"][0], "links": links, "hotspot": hotspot, "problem": trouble}


def service_trouble(status: dict[str, Any], lent: bool, on: bool) -> str | None:
    """Why the service has no phone page at the moment."""
    if status["running"] and status["links"]:
        return None
    if not on:
        return "the service is off; switch it on with `kiang service enable` on the car"
    if lent:
        return "a command on the car has borrowed it from the service; end that command"
    if status["problem"]:
        return f"the service cannot start, and keeps trying: {status['problem']}"
    if status["running"] and status["links"] == []:
        return "the phone page is switched off in the car's car.toml"
    return _STARTING


def hotspot_of(access: Access, link: str | None) -> dict[str, str | None]:
    return {"name": access.hotspot, "password": access.password, "link": link and _moved(link, HOTSPOT_ADDRESS)}


def describe_links(links: list[str]) -> list[str]:
    from kiang.drive_console import qr_code

    return [f"Phone page: {'  or  '.join(links)}", qr_code(links[0])] if links else []


def describe_hotspot(hotspot: dict[str, str | None]) -> str:
    page = f" The phone page is then at {hotspot['link']}" if hotspot["link"] else ""
    return f"With no known Wi-Fi, the car raises the hotspot {hotspot['name']}, password {hotspot['password']}.{page}"


def _moved(link: str, host: str) -> str:
    parts = urlsplit(link)
    return parts._replace(netloc=f"{host}:{parts.port}").geturl()
