"""What any release stored opens, whole, in this one."""

import json
import shutil

import pytest

from separatrix_service.store import FORMAT
from tests.api import in_process, ok
from tests.stores.make import HERE, answers


def assert_holds(found, expected):
    """Later releases may add keys, and may round differently."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"message"}:
            assert_holds(found[key], expected[key])
    elif isinstance(expected, list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_holds(ours, theirs)
    else:
        close = isinstance(expected, float) and found == pytest.approx(expected, rel=1e-7, abs=1e-9)
        assert close or found == expected


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_each_model_answers_as_it_did_and_can_be_exported(number, tmp_path):
    call = in_process(shutil.copytree(HERE / f"format-{number}", tmp_path / "store"))
    for line in (HERE / f"format-{number}.jsonl").read_text().splitlines():
        name, request, expected = json.loads(line)
        assert_holds(answers(call, name, request), expected)
        export = ok(call("GET", f"/v1/models/{name}/export?include_rows=true"))
        copy = ok(call("POST", "/v1/models/copy/import", json=export))
        assert copy["classes"] == ok(call("GET", f"/v1/models/{name}"))["classes"]
