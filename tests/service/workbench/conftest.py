import pytest

from tests.server import running_server

ROOT = "/lda"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    keys = {"api_key": "the-key-for-everything", "predict_key": "the-key-for-scoring"}
    with running_server(tmp_path_factory.mktemp("models"), root_path=ROOT, **keys) as running:
        yield running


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
