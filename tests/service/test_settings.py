import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from separatrix_service.settings import Settings


def test_variables_set_settings_and_limits(monkeypatch):
    monkeypatch.setenv("SEPARATRIX_WORKERS", "3")
    monkeypatch.setenv("SEPARATRIX_MAX_CELLS", "10")
    monkeypatch.setenv("SEPARATRIX_ALLOWED_HOSTS", "Models.example, api.example")
    settings = Settings()
    assert (settings.workers, settings.max_cells) == (3, 10)
    assert settings.allowed_hosts == ("models.example", "api.example")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "models.example"])
@pytest.mark.parametrize("key", [None, "", " \n"])
def test_a_public_address_needs_a_key(host, key):
    with pytest.raises(ValidationError, match="SEPARATRIX_ALLOW_ANONYMOUS"):
        Settings(host=host, api_key=key)
    assert Settings(host=host, api_key=key, allow_anonymous=True).api_key is None
    assert Settings(host=host, api_key="k").host == host


def test_a_key_file_must_be_readable(tmp_path):
    (tmp_path / "key").write_text("sesame\n")
    assert "sesame" not in repr(Settings(host="0.0.0.0", predict_key_file=tmp_path / "key"))
    with pytest.raises(ValidationError, match="cannot be read"):
        Settings(api_key_file=tmp_path / "absent")


def test_a_refusal_does_not_show_the_key():
    with pytest.raises(ValidationError, match="equals the API key") as refusal:
        Settings(api_key="sesame", predict_key="sesame")
    assert "sesame" not in str(refusal.value)


def test_the_manual_lists_every_setting_with_its_default():
    def shown(name, default):
        if name.endswith("_bytes") and default >> 20:
            return f"{default >> 20} MiB" if default % 2**30 else f"{default >> 30} GiB"
        return "" if default in (None, (), "") else str(default).lower()

    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    rows = re.findall(r"^\| `([A-Z_]+)` \| (.*?) ?\| (.*\.) \|$", manual, re.MULTILINE)
    assert {name.lower(): (value.replace(",", ""), text) for name, value, text in rows} == {
        name: (shown(name, field.default), field.description)
        for name, field in Settings.model_fields.items()
    }
