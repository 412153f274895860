"""The car side as `kiang deploy` installs it, run as aarch64 on each system's own Python: its size and its commands.

python -m benchmarks.car_on_arm [--system Bookworm] [--pilot P] [--frames 100] [--recording REC] [--keep DIR]

It needs Debian's apt and qemu-user-static, and downloads arm64 packages into a folder. It installs nothing.
"""

import argparse
import io
import json
import os
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np

import kiang
from kiang.deployment.on_car.releases import Releases
from kiang.deployment.shipment import Shipment
from kiang.deployment.wheels import SYSTEMS, WheelCache
from kiang.worlds import WorldRequest
from tests.fake_car import FAKE_MODULES
from vehicle.config import CarConfig

_CORTEX_A72 = (  # onnxruntime would otherwise read the host's
    "processor\t: 0\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    "CPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"
)
_ON_ARM = """
import json, platform, sys, numpy, zmq, kiang
from kiang.deployment.self_check import check
check({}, None)
recording = kiang.open_recording(sys.argv[1])
commands = [kiang.predict(kiang.load_pilot(pilot), recording).tolist() for pilot in sys.argv[2:]]
assert zmq.has("curve") and platform.machine() == "aarch64"
print(json.dumps({"numpy": numpy.__version__, "commands": commands}))
"""


def arm_root(folder: Path, system: str, python: str) -> Path:
    """Debian's arm64 Python, unpacked from this machine's own mirror."""
    root, apt = folder / "root", folder / "apt"
    if not (root / "proc/cpuinfo").exists():
        query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
        mirror = subprocess.check_output(query, text=True).split()[0]
        for made in (apt / "lists/partial", apt / "archives/partial", root / "proc", root / "usr/lib"):
            made.mkdir(parents=True, exist_ok=True)
        (apt / "sources.list").write_text(f"deb {mirror} {system.lower()} main\n")
        (apt / "status").touch()
        settings = [f"Dir::State={apt}", f"Dir::State::status={apt}/status", f"Dir::Cache={apt}"]
        settings += [f"Dir::Etc::SourceList={apt}/sources.list", "Dir::Etc::SourceParts=-", "Acquire::Languages=none"]
        settings += ["APT::Architecture=arm64", "APT::Architectures=arm64", f"Dir::Cache::archives={apt}/archives"]
        (apt / "apt.conf").write_text("#clear APT::Update;\n")  # those hooks work on the machine's own lists
        command = ["apt-get", "-qq", f"-c{apt}/apt.conf", *(f"-o{setting}" for setting in settings)]
        subprocess.run([*command, "update"], check=True)
        packages = [f"python{python}", "libstdc++6"]
        subprocess.run([*command, "install", "--download-only", "--no-install-recommends", *packages], check=True)
        (root / "lib").symlink_to("usr/lib")
        for package in (apt / "archives").glob("*.deb"):
            files = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
            subprocess.run(["tar", "-x", "--keep-directory-symlink", "-C", root], input=files, check=True)
        (root / "proc/cpuinfo").write_text(_CORTEX_A72)
    return root


def install(home: Path, python: str) -> list[Path]:
    """Returns the release's import path."""
    shipment, releases = Shipment([], CarConfig()), Releases(home)
    release = shipment.release(WheelCache(python))
    for digest in release.parcels:
        releases.unpack(digest, io.BytesIO(shipment.parcels[digest]))
    return [releases.store / digest for digest in (release.code, *release.wheels.values())]


def film(folder: Path, frames: int) -> Path:
    """A drive through a simulated room, as JPEG files."""
    folder.mkdir()
    pilot, command = kiang.load_pilot("pretrained"), np.zeros((1, 2), np.float32)
    with kiang.open_world("wild", WorldRequest(seed=3)) as world:
        pilot.start(world.info)
        for number in range(frames):
            observation = world.observe()
            cv2.imwrite(str(folder / f"{number:05}.jpg"), observation.frame[0, ..., ::-1])
            world.act(command := pilot.step(observation, command))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", action="append", choices=[system.name for system in SYSTEMS.values()])
    parser.add_argument("--pilot", action="append", help="default: pretrained, pid and mpc")
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--recording", type=Path, help="in place of simulated frames")
    parser.add_argument("--keep", type=Path, help="keep the unpacked systems here, for the next run")
    arguments = parser.parse_args()
    pilots = arguments.pilot or ["pretrained", "pid", "mpc"]
    with tempfile.TemporaryDirectory() as scratch:
        frames = arguments.recording or film(Path(scratch, "frames"), arguments.frames)
        here = [kiang.predict(kiang.load_pilot(pilot), kiang.open_recording(frames)) for pilot in pilots]
        for python, (system, _) in SYSTEMS.items():
            if arguments.system and system not in arguments.system:
                continue
            folder = (arguments.keep or Path(scratch)).resolve() / system
            root, path = arm_root(folder, system, python), install(folder / "kiang", python)
            command = [
                "/usr/bin/qemu-aarch64-static",
                "-cpu",
                "cortex-a72",
                "-L",
                root,
                root / f"usr/bin/python{python}",
                "-P",
            ]
            env = {"PYTHONPATH": os.pathsep.join(map(str, [FAKE_MODULES, *path])), "HOME": scratch}
            answer = subprocess.check_output([*command, "-c", _ON_ARM, frames, *pilots], env=env)
            there = json.loads(answer)
            size = int(subprocess.check_output(["du", "-scB1", *path]).splitlines()[-1].split()[0])
            print(f"{system}, Python {python}, numpy {there['numpy']}: {size / 1e6:.0f} MB on disk, with bytecode")
            for pilot, ours, theirs in zip(pilots, here, there["commands"], strict=True):
                difference, spread = np.abs(ours - theirs).max(), np.ptp(ours[:, 0])
                print(f"  {pilot}: {len(ours)} commands within {difference:.1e} of x86 (steering spans {spread:.2f})")


if __name__ == "__main__":
    main()
