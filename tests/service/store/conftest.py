import pytest

from separatrix_service.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "models")
