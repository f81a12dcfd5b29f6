"""What holds for every declared route."""

import re
import subprocess
import sys

import pytest

from tests.api import in_process, ok, refused
from tests.samples import B


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    call = in_process(tmp_path_factory.mktemp("models"))
    for _ in range(2):
        ok(call("POST", "/v1/models/m", json=B.json(method="lda")))
    return call


def operations(call):
    for path, methods in ok(call("GET", "/openapi.json"))["paths"].items():
        for method, operation in methods.items():
            yield method, re.sub(r"\{\w+\}", "m", path.replace("{number}", "1")), operation


def test_every_route_refuses_an_option_that_it_does_not_know(call):
    tried = 0
    for method, path, operation in operations(call):
        answers = [call(method, path, params={"verison": 1})]
        assert "'verison' is no option here" in answers[0].text, path
        if "requestBody" not in operation:
            answers.append(call(method, path, json={"version": 1}))
        assert {answer.status_code for answer in answers} == {422}, path
        tried += 1
    assert tried > 25
    assert ok(call("GET", "/v1/models/m/versions"))["total"] == 2


def test_no_way_of_misnaming_a_version_deletes_the_model(call):
    assert "NAME@1" in refused(call("DELETE", "/v1/models/m?version=1"), 422)["detail"]
    for path in ("m?1", "m?version", "m@", "m/", "m/1", "m/versions/1", "m;version=1"):
        assert call("DELETE", f"/v1/models/{path}", follow_redirects=True).is_client_error
    refused(call("DELETE", "/v1/models/m", data={"version": 1}), 422)
    assert ok(call("GET", "/v1/models/m/versions"))["total"] == 2


def test_an_empty_object_is_no_body(call):
    assert ok(call("GET", "/v1/models/m", json={}))["version"] == 2


@pytest.mark.parametrize("query", ["limit=0", "limit=two", "offset=-1", "limit=1&limit=2"])
def test_paging_is_checked(call, query):
    assert query.split("=")[0] in refused(call("GET", f"/v1/models?{query}"), 422)["detail"]


def test_starting_loads_no_heavy_library(tmp_path):
    code = "import sys, separatrix_service.http.app as a; a.create_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert {"jinja2", "matplotlib", "pyarrow", "scipy"}.isdisjoint(loaded)
