"""Raises the car's own Wi-Fi when it has found no other. It is copied out of the user's reach, and runs as root."""

import subprocess
import time

CONNECTION = "kiang-hotspot"
_PERIOD, _MISSES = 5, 8  # 40 s: NetworkManager tries every known network first, and a short drop-out does not count


def is_alone() -> bool:
    """Whether there is a Wi-Fi device with nothing to do. One that is joining a network, or is the hotspot, is busy."""
    devices = subprocess.run(["nmcli", "-t", "-f", "TYPE,STATE", "device"], capture_output=True, text=True).stdout
    return "wifi:disconnected" in devices.splitlines() and "wifi:connected" not in devices.splitlines()


def main() -> None:
    misses = 0
    while True:
        time.sleep(_PERIOD)
        misses = misses + 1 if is_alone() else 0
        if misses >= _MISSES:
            subprocess.run(["nmcli", "connection", "up", CONNECTION])


if __name__ == "__main__":
    main()
