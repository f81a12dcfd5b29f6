import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server import running_server

ROOT = "/lda"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    keys = {"api_key": "the-key-for-everything", "predict_key": "the-key-for-scoring"}
    with running_server(tmp_path_factory.mktemp("models"), root_path=ROOT, **keys) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    """It lasts no longer than its module, as Playwright's event loop would bar asyncio.run."""
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI needs chromium on PATH."
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visitor(browser, server):
    """A page that has not signed in. It must raise nothing, break no policy, and stay at home."""
    home = f"{server.url}{ROOT}/"
    context, faults = browser.new_context(base_url=home), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
    context.on(
        "request", lambda sent: sent.url.startswith((home, "blob:")) or faults.append(sent.url)
    )
    yield context.new_page()
    context.close()
    assert faults == []


@pytest.fixture
def page(visitor, server):
    visitor.request.post("v1/session", headers=dict(server.client.headers))
    return visitor
