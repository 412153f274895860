import shutil

import pytest

from tests.chromium import chromium
from tests.garage_user import LAPTOP, Garage

PATIENCE_MS = 240_000  # the simulator may have to compile first


@pytest.fixture(scope="session")
def running_garage(tmp_path_factory):
    with Garage(tmp_path_factory.mktemp("garage") / "workspace") as garage:
        yield garage


@pytest.fixture
def garage(running_garage):
    """With an empty workspace."""
    yield running_garage
    running_garage.ask("run/stop", {})
    running_garage.wait_for_training()
    for path in running_garage.folder.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, garage):
    """Opens a page of the garage. A script's error, or a request to anywhere else, fails the test."""
    contexts, problems = [], []

    def open_page(name="", **device):
        contexts.append(browser.new_context(**({"viewport": LAPTOP} | device)))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(garage.link) or problems.append(request.url))
        page.goto(f"{garage.link}#{name}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not problems
