import pytest

from tests.server import running_server


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    """One real server for tests that each use model names of their own."""
    with running_server(tmp_path_factory.mktemp("models")) as server:
        yield server.client
