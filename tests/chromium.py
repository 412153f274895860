"""The system's Chromium, which can reach this machine only."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def chromium(local_name="127.0.0.1"):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("install Chromium to test the web pages")
    names = f"--host-resolver-rules=MAP {local_name} 127.0.0.1, MAP * ~NOTFOUND"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[names, "--no-proxy-server", "--disable-gpu"])
