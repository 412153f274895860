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


@pytest.fixture(scope="module")
def laptop(browser):
    """One window for all the tests, as opening one costs more than most of them."""
    with browser.new_context(viewport=LAPTOP, permissions=["clipboard-read", "clipboard-write"]) as context:
        context.new_page()
        yield context


@pytest.fixture
def visit(browser, laptop, garage):
    """Opens a page of the garage. A script's error, or a request to anywhere else, fails the test."""
    pages, problems = [], []

    def open_page(name="", **device):
        pages.append(page := browser.new_page(**device) if device else laptop.new_page())
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(garage.link) or problems.append(request.url))
        page.goto(f"{garage.link}#{name}")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not problems
