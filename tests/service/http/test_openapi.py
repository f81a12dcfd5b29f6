"""The OpenAPI document, as a generator and the docs page use it."""

import importlib
import io
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.api import ok
from tests.samples import B

UV = shutil.which(os.environ.get("UV", "uv"))


@pytest.fixture(scope="module")
def document(live):
    return ok(live.get("/openapi.json"))


def test_names_are_short_and_errors_share_a_schema(document):
    operations = [each for path in document["paths"].values() for each in path.values()]
    names = [operation["operationId"] for operation in operations]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-z_]{4,20}", name) for name in names)
    errors = {
        media["schema"]["$ref"].rpartition("/")[2]
        for operation in operations
        for status, response in operation["responses"].items()
        for media in response["content"].values()
        if status >= "400"
    }
    assert errors == {"Problem", "InferenceError"}


def test_the_first_instruction_works_as_the_docs_page_sends_it(live, document):
    """That page sends every parameter that has an example or a default, or is required."""
    for path in ("/v1/models/{name}", "/v1/models/{ref}/predict"):
        operation, sent = document["paths"][path]["post"], {}
        for parameter in operation["parameters"]:
            if parameter["in"] == "path":
                sent[parameter["name"]] = parameter["example"]
            else:
                assert not {"default", "example", "examples"} & {*parameter, *parameter["schema"]}
        media, content = next(iter(operation["requestBody"]["content"].items()))
        assert media == "application/json"
        answer = ok(live.post(path.format_map(sent), json=content["example"]))
    assert answer["class"] == ["healthy"]


@pytest.mark.skipif(not UV, reason="Needs uv, which `make test` provides.")
def test_a_generated_client_trains_and_scores(live, document, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    # It pins an older httpx than ours, so it has an environment of its own.
    command = [UV, "tool", "run", "--quiet", "openapi-python-client", "generate"]
    command += ["--path", "openapi.json", "--config", "config.json", "--fail-on-warning"]
    subprocess.run([*command, "--meta", "none", "--output-path", "made"], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    models, client = importlib.import_module("made.models"), importlib.import_module("made").Client
    generated = client(base_url=str(live.base_url)).set_httpx_client(live)

    def call(operation, *path, **arguments):
        module = importlib.import_module(f"made.api.{operation}")
        return module.sync(*path, client=generated, **arguments)

    table = models.TrainRequest.from_dict(B.json(method="lda"))
    card = call("training.train", "generated", body=table)
    assert (card.version, card.classes, card.validation.rows) == (1, ["a", "b"], 9)
    file = importlib.import_module("made.types").File(
        io.BytesIO(B._replace(features=["x1", "x2"]).csv()), "b.csv"
    )
    form = models.TrainFilesBody(data=file)
    assert call("training.train", "generated", body=form, target="label").version == 2

    row = models.PredictRequest(rows=[[3, 2]])
    answer = call("scoring.predict", "generated@1", body=row, priors=["a:0.9"])
    assert (answer.class_, answer.posterior["a"]) == (["a"], pytest.approx([0.878518457217]))
    assert call("scoring.analysis", "generated@1").n == 9
    assert call("scoring.predict", "absent", body=row).code == "model_not_found"
    tensor = {"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [3, 2]}
    request = models.InferRequest.from_dict({"inputs": [tensor]})
    inferred = call("open_inference_protocol.infer", "generated@1", body=request)
    assert inferred.outputs[0].data == ["b"]
