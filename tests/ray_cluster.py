"""Real Ray nodes, from `ray start`, that never leave the loopback interface. Run as a module, this is `ray`.

Two of Ray's habits have no option. On Linux it swaps 127.0.0.1 for the outward address, so that look-up is pinned.
And even with usage statistics off it asks the cloud metadata services who hosts it, unless a file in HOME says.
"""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.rig import free_port

LOOPBACK = "127.0.0.1"
_ROOT = Path(__file__).parents[1]
_STAY_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_LIGHT = "--num-cpus=1 --num-gpus=0 --object-store-memory=80000000 --min-worker-port=0 --max-worker-port=0"


class RayCluster:
    def __init__(self):
        self._home = tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)  # sockets need short paths
        home = Path(self._home.name)
        (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self._env = os.environ | {"HOME": str(home), "RAY_TMPDIR": str(home), "RAY_USAGE_STATS_ENABLED": "0"}
        self._env |= {"RAY_health_check_period_ms": "500", "RAY_health_check_initial_delay_ms": "500"}
        self._env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        self.driver_env = self._env | _STAY_ON_LOOPBACK
        self._port, self.nodes = free_port(), []
        self.address = f"{LOOPBACK}:{self._port}"

    def start_node(self):
        head = f"--head --port={self._port} --include-dashboard=false --no-monitor"
        head += f" --ray-client-server-port={free_port()}"
        options = f"{f'--address={self.address}' if self.nodes else head} --node-ip-address={LOOPBACK} {_LIGHT}"
        options += " --disable-usage-stats --dashboard-agent-listen-port=0 --include-log-monitor=false --block"
        log = Path(self._home.name, f"node{len(self.nodes)}.log")
        with log.open("w") as output:
            command = [sys.executable, "-um", "tests.ray_cluster", "start", *options.split()]
            self.nodes.append(psutil.Popen(command, cwd=_ROOT, env=self._env, stdout=output, stderr=subprocess.STDOUT))
        give_up = time.monotonic() + 180
        while "Ray runtime started" not in log.read_text():
            assert self.nodes[-1].poll() is None and time.monotonic() < give_up, log.read_text()
            time.sleep(0.1)
        return self.nodes[-1]

    def listening(self):
        """The addresses on which the nodes' processes listen."""
        addresses = set()
        for process in (each for node in self.nodes for each in family(node)):
            with suppress(psutil.Error):
                addresses |= {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"}
        return {address.removeprefix("::ffff:") for address in addresses}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in reversed(self.nodes):
            kill(node)
        self._home.cleanup()


def family(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def runs(node, function):
    """A worker is named after its task."""
    with suppress(psutil.Error):
        return any(function in " ".join(each.cmdline()) for each in family(node))
    return False


def kill(process):
    """With all that it started, each by its id."""
    for each in family(process):
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait(30)


if __name__ == "__main__":
    from ray._private import services
    from ray.scripts.scripts import main

    services.node_ip_address_from_perspective = lambda address=None: LOOPBACK
    os.environ.update(_STAY_ON_LOOPBACK)  # for the processes that it starts
    main()
