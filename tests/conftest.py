import os
import signal
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.fake_car import FAKE_MODULES, FakeCar
from tests.rig import Rig

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def usual_ctrl_c():
    """Whatever an earlier test, a library or a background shell has done with the signal."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def evidence():
    """The folder of other people's recordings and tracks (`data/`) and the independent simulator (`rig/`)."""
    if not os.environ.get("KIANG_EVIDENCE"):
        pytest.skip("set KIANG_EVIDENCE to the folder that holds data/ and rig/")
    return Path(os.environ["KIANG_EVIDENCE"]).resolve()


@pytest.fixture(scope="session")
def real_recording(evidence, tmp_path_factory):
    """Unpacks a real recording by name, once. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("recordings")

    def unpack(name):
        if not (folder / name).exists():
            with tarfile.open(next(evidence.glob(f"data/*/{name}.tar.gz"))) as archive:
                archive.extractall(folder, filter="data")
        return folder / name

    return unpack


@pytest.fixture
def fake_car(tmp_path, monkeypatch):
    """Fake Pi hardware, for this process and for those that it starts."""
    with FakeCar(tmp_path / "car") as car:
        for name, value in car.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(tempfile, "tempdir", str(car.folder))
        monkeypatch.syspath_prepend(FAKE_MODULES)
        for module in FAKE_MODULES.glob("*.py"):
            monkeypatch.delitem(sys.modules, module.stem, raising=False)
        yield car


@pytest.fixture
def rig(evidence):
    """Starts a rig on a free port: `rig("donkey", "wood_tape", "--blind")` or `rig("udacity", "--mode", "pid")`."""
    if not os.environ.get("KIANG_RIG_PYTHON"):
        pytest.skip("set KIANG_RIG_PYTHON to an interpreter that has rig/requirements.txt installed")
    started = []

    def start(kind, *options):
        started.append(Rig(os.environ["KIANG_RIG_PYTHON"], evidence / "rig", kind, *options))
        return started[-1]

    yield start
    for running in started:
        running.close()
