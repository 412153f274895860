"""Opens a vehicle loop to the laptops that may learn from it."""

from pathlib import Path

from kiang.assembly import Drive
from parts import channels
from parts.link.keys import KEY_FILE
from parts.link.server import LinkServer
from parts.link.tuition import Tuition
from vehicle.driving_config import DrivingConfig, split_address
from vehicle.errors import KiangError

LOG_FILE = "link-moments.npz"
_WATCHED = [channels.OBSERVATION, channels.PERCEPT, channels.DECISION, channels.STEERING, channels.THROTTLE]


def add_link(drive: Drive, config: DrivingConfig, home: Path) -> int | None:
    """If there are keys in `home`, the folder of car.toml. Returns the port. A car that cannot listen still drives."""
    if not (config.link.enabled and (home / KEY_FILE).exists()):
        return None
    controls = drive.controls
    host, port = split_address(config.link.listen)
    host = host if controls.world.physical else "127.0.0.1"
    tuition = Tuition(controls, home / LOG_FILE)
    try:
        server = LinkServer(home / KEY_FILE, host, port, tuition.answer)
    except (KiangError, OSError) as error:
        controls.warn("link", str(error))
        return None
    drive.add(tuition, _WATCHED)
    drive.add(server, threaded=True)
    controls.notices.tell(f"A paired laptop can teach this car, on port {server.port}")
    return server.port
