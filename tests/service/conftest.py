import os
import shutil

import pytest
lazy from playwright.sync_api import expect, sync_playwright

from tests.server import running_server

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    """One real server for tests that each use model names of their own."""
    with running_server(tmp_path_factory.mktemp("models")) as server:
        yield server.client


@pytest.fixture(scope="module")
def browser():
    """It lasts no longer than its module, as Playwright's event loop would bar asyncio.run."""
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI needs chromium on PATH."
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
