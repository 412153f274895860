"""The Pi's own vital signs. Each is None on a computer that cannot tell."""

import subprocess
from pathlib import Path
from typing import Literal

_UNDER_VOLTAGE_NOW, _UNDER_VOLTAGE_SINCE_BOOT = 1 << 0, 1 << 16
_THERMOMETER = Path("/sys/class/thermal/thermal_zone0/temp")


def power_supply() -> Literal["good", "sagged", "low"] | None:
    """`sagged` if it has been too low since boot, and `low` if it is now. Takes milliseconds: keep it off the loop."""
    try:
        answer = subprocess.run(["vcgencmd", "get_throttled"], capture_output=True, text=True, timeout=2, check=True)
        flags = int(answer.stdout.partition("=")[2], 16)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return "low" if flags & _UNDER_VOLTAGE_NOW else "sagged" if flags & _UNDER_VOLTAGE_SINCE_BOOT else "good"


def temperature() -> float | None:
    """Of the processor, in °C."""
    try:
        return int(_THERMOMETER.read_text()) / 1e3
    except (OSError, ValueError):
        return None
