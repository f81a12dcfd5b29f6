"""The tests in this folder are the store's contract, and run on both backends."""

import pytest

from separatrix_service.store import Store, watcher
from tests.bucket import Minio, point_at


@pytest.fixture(scope="session")
def _minio(tmp_path_factory):
    (server := Minio(tmp_path_factory.mktemp("minio"))).start()
    yield server
    server.stop()


@pytest.fixture
def minio(_minio, monkeypatch):
    point_at(_minio.address, monkeypatch)
    return _minio


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return Store(tmp_path / "models")
    monkeypatch.setattr(watcher, "SETTLE_SECONDS", 0)
    return Store(request.getfixturevalue("minio").new_store())
