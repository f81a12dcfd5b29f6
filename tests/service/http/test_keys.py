import pytest

from tests.api import in_process, ok
from tests.samples import B


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def admitted(call, *keys):
    return [key for key in keys if call("GET", "/v1/models", headers=bearer(key)).is_success]


@pytest.mark.parametrize("key", ["sesame", "#sesame", "open the door"])
def test_a_file_may_hold_one_bare_key(tmp_path, key):
    (file := tmp_path / "keys").write_text(f"\ufeff{key}\r\n")
    assert admitted(in_process(tmp_path / "m", api_key_file=file), key, "door") == [key]


def test_named_keys_rotate_without_a_restart(tmp_path, caplog):
    caplog.set_level("INFO", "separatrix")
    (file := tmp_path / "keys").write_text("# name key\nlab one\n\nops\ttwo\n")
    call, tried = (
        in_process(tmp_path / "m", api_key_file=file),
        ["one", "two", "three", "lab", "key", "x"],
    )
    assert admitted(call, *tried) == ["one", "two"]
    ok(call("POST", "/v1/models/m", json=B.json(method="lda"), headers=bearer("two")))
    assert caplog.records[-1].fields["by"] == "ops"
    file.write_text("lab three\n#ops two\n")
    assert admitted(call, *tried) == ["three"]
    file.unlink()
    assert admitted(call, *tried) == ["three"]
    file.write_text("")
    assert admitted(call, *tried) == []
    assert call("GET", "/v1/models").status_code == 401


def test_a_key_that_comes_to_be_in_both_files_only_scores(tmp_path):
    (full := tmp_path / "full").write_text("lab one")
    call = in_process(tmp_path / "m", api_key_file=full, predict_key="two")
    full.write_text("lab one\nops two")
    assert call("DELETE", "/v1/models/m", headers=bearer("two")).status_code == 403
