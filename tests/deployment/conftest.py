import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.deployment.helpers import succeed
from tests.scratch_pi import DESTINATION, SETTINGS, SSHD, SYSTEM_PYTHON, ScratchPi, empty_wheels


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    return empty_wheels(tmp_path_factory.mktemp("index") / "wheels")


@contextmanager
def scratch_pi(folder, index):
    if not (shutil.which(SSHD) and shutil.which("ssh") and shutil.which(SYSTEM_PYTHON)):
        pytest.skip("it needs openssh-server, openssh-client and the system's python3")
    if subprocess.check_output([SYSTEM_PYTHON, "-V"]).split(b".")[1] != b"%d" % sys.version_info.minor:
        pytest.skip("the scratch Pi borrows this environment's libraries, so the system's Python must be as new")
    with ScratchPi(folder) as pi, pytest.MonkeyPatch.context() as patch:
        pi.lend_libraries()
        for name, value in (pi.laptop | index).items():
            patch.setenv(name, value)
        patch.chdir(folder / "laptop")
        yield pi


@pytest.fixture
def stock_pi(tmp_path, index):
    with scratch_pi(tmp_path, index) as pi:
        yield pi


@pytest.fixture(scope="module")
def deployed(tmp_path_factory, index):
    with scratch_pi(tmp_path_factory.mktemp("pi"), index) as pi:
        (pi.folder / "laptop/car.toml").write_text(SETTINGS)
        pi.first_result = succeed("deploy", DESTINATION)
        yield pi


@pytest.fixture
def pi(deployed):
    """A car with its service ready. Each test leaves it able to become so again."""
    deployed.link = deployed.wait_until_ready()
    return deployed
