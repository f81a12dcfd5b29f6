import json

import numpy as np
import pytest
import tritonclient.http as triton
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.server import running_server

X, CODES = load_iris(return_X_y=True)
CLASSES = np.array(["setosa", "versicolor", "virgínica"])
ORACLE = LinearDiscriminantAnalysis().fit(X, CLASSES[CODES])
ROW = {"name": "x", "shape": [1, 4], "datatype": "FP64", "data": [6.0, 2.9, 4.9, 1.6]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("store")) as server:
        table = {"rows": X.tolist(), "labels": CLASSES[CODES].tolist(), "divisor": "mle"}
        for method in ("lda", "qda"):
            body = table | {"method": method, "activate": method == "lda"}
            server.client.post("/v1/models/iris", json=body).raise_for_status()
        yield server


@pytest.fixture(scope="module")
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        yield client


def tensor(name, values, binary=True):
    made = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, binary_data=binary)


def under(priors):
    """Bayes's rule on the oracle's posteriors, whose own priors are equal."""
    weighted = ORACLE.predict_proba(X) * priors
    return weighted / weighted.sum(axis=1, keepdims=True)


def test_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert [client.is_model_ready("iris", v) for v in ("", "2", "3")] == [True, True, False]
    metadata = client.get_model_metadata("iris", "1")
    assert metadata["versions"] == ["1", "2"]
    assert json.loads(metadata["parameters"]["classes"]) == CLASSES.tolist()
    wanted = [triton.InferRequestedOutput(output["name"]) for output in metadata["outputs"]]
    result = client.infer("iris", [tensor("x", X)], outputs=wanted)
    for output in metadata["outputs"]:
        assert result.as_numpy(output["name"]).shape == (150, *output["shape"][1:])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-5)])
def test_the_clients_defaults(client, dtype, tolerance):
    result = client.infer("iris", [tensor("x", X.astype(dtype))], request_id="r")
    assert [name.decode() for name in result.as_numpy("class")] == ORACLE.predict(X).tolist()
    assert_allclose(result.as_numpy("posterior"), ORACLE.predict_proba(X), atol=tolerance)
    assert result.get_response().items() >= {"id": "r", "model_version": "1"}.items()


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("shape", [(), (1,), (150,)])
def test_priors_are_given_once_or_by_row(client, shape, binary):
    priors = np.random.default_rng(0).dirichlet([1, 1, 1], shape)
    outputs = [
        triton.InferRequestedOutput("posterior", binary_data=binary),
        triton.InferRequestedOutput("class", binary_data=False),
    ]
    inputs = [tensor("priors", priors, binary), tensor("x", X)]
    result = client.infer("iris", inputs, outputs=outputs)
    assert_allclose(result.as_numpy("posterior"), under(priors), atol=1e-9)
    assert result.as_numpy("class").tolist() == CLASSES[under(priors).argmax(axis=1)].tolist()


def test_a_pinned_version_abstains_and_warns_as_under_v1(server, client):
    rows = [[6.0, 2.9, 4.9, 1.6], [5.1, None, 1.4, 0.2]]
    body = {"rows": rows, "min_posterior": 0.99}
    expected = server.client.post("/v1/models/iris@2/predict", json=body).json()
    inputs = [tensor("x", np.array(rows, float))]
    result = client.infer("iris", inputs, model_version="2", parameters={"min_posterior": 0.99})
    assert result.as_numpy("class").tolist() == [b"", b"setosa"]
    assert_allclose(result.as_numpy("canonical").T, list(expected["canonical"].values()))
    assert json.loads(result.get_response()["parameters"]["warnings"]) == expected["warnings"]


@pytest.mark.parametrize("binary", [True, False])
def test_categories_travel_as_bytes(server, client, binary):
    rows = [[size, colour] for size in range(10) for colour in ("red", "blå")]
    body = {"rows": rows, "labels": list("aaabaabaabbabbabbbab"), "method": "lda"}
    server.client.post("/v1/models/mixed", json=body).raise_for_status()
    expected = server.client.post("/v1/models/mixed/predict", json={"rows": rows}).json()
    result = client.infer("mixed", [tensor("x", np.array(rows, str).astype(object), binary)])
    assert_allclose(result.as_numpy("posterior")[:, 0], expected["posterior"]["a"])


@pytest.mark.parametrize("change", [{}, {"shape": [4]}, {"data": [ROW["data"]]}])
def test_plain_json_is_flat_or_nested(server, change):
    answer = server.client.post("/v2/models/iris/infer", json={"inputs": [ROW | change]}).json()
    outputs = {output["name"]: output["data"] for output in answer["outputs"]}
    assert list(outputs) == ["class", "posterior", "discriminant", "canonical"]
    assert_allclose(outputs["posterior"], ORACLE.predict_proba([ROW["data"]])[0], atol=1e-9)


def test_nan_in_json_is_a_missing_value(client):
    rows = np.array([[5.1, np.nan, 1.4, 0.2]])
    found = [client.infer("iris", [tensor("x", rows, binary)]) for binary in (True, False)]
    assert_allclose(*(result.as_numpy("posterior") for result in found))
    with pytest.raises(InferenceServerException, match="infinite"):
        client.infer("iris", [tensor("x", np.nan_to_num(rows, nan=np.inf), binary=False)])


@pytest.mark.parametrize("binary", [True, False])
def test_rows_come_under_any_name_or_by_column(client, binary):
    columns = [tensor(f"x{j + 1}", X[:, j], binary) for j in (3, 1, 0)]
    columns += [tensor("x3", X[:, 2:3], binary), tensor("note", CLASSES[CODES].astype(object))]
    for inputs in [tensor("input-0", X, binary)], columns:
        result = client.infer("iris", [*inputs, tensor("priors", np.array([0.1, 0.2, 0.7]))])
        assert_allclose(result.as_numpy("posterior"), under([0.1, 0.2, 0.7]), atol=1e-9)


def test_the_client_is_told_what_is_wrong(client):
    with pytest.raises(InferenceServerException, match="3 values, but the model has 4"):
        client.infer("iris", [tensor("x", X[:, :3])])
    with pytest.raises(InferenceServerException, match="no model 'absent'"):
        client.infer("absent", [tensor("x", X)])


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"inputs": [ROW, ROW | {"name": "prior"}]}, 422, "'x', 'prior'"),
        ({"inputs": [ROW], "priors": {"setosa": 0.1}}, 422, "unknown field `priors`"),
        ({"inputs": [ROW | {"name": "x1", "shape": [4]}]}, 422, "'x2'"),
        ({"inputs": [ROW, ROW]}, 422, "sent once"),
        ({"inputs": [ROW | {"shape": [2, 4]}]}, 422, "shape [2, 4]"),
        ({"inputs": [ROW | {"shape": [2, 2], "data": [[1], [2, 3, 4]]}]}, 422, "shape [2, 2]"),
        ({"inputs": [ROW | {"shape": [10**9, 4]}]}, 413, "MAX_CELLS"),
        ({"inputs": [ROW | {"data": [1, True, 3, 4]}]}, 422, "got `bool`"),
        ({"inputs": [ROW | {"datatype": "FP128"}]}, 422, "FP128"),
        ({"inputs": [ROW, ROW | {"name": "priors"}]}, 422, "in that order"),
        ({"inputs": [ROW], "outputs": [{"name": "rule"}]}, 422, "outputs must"),
        ({"inputs": [ROW], "parameters": {"min_posterio": 1}}, 422, "min_posterio"),
        ({"inputs": [ROW], "parameters": {"id": "x1"}}, 422, "only under /v1"),
    ],
)
def test_refusals(server, body, status, cause):
    answer = server.client.post("/v2/models/iris/infer", json=body)
    assert answer.status_code == status
    assert cause in answer.json()["error"]


@pytest.mark.parametrize("datatype", ["FP64", "BYTES"])
@pytest.mark.parametrize(("declared", "sent"), [(32, 31), (32, 33), (33, 32), (24, 24), (15, 15)])
def test_binary_data_of_the_wrong_size_is_refused(server, datatype, declared, sent):
    described = ROW | {"datatype": datatype, "parameters": {"binary_data_size": declared}}
    text = json.dumps({"inputs": [described]}).encode()
    headers = {"inference-header-content-length": str(len(text))}
    answer = server.client.post(
        "/v2/models/iris/infer", content=text + bytes(sent), headers=headers
    )
    assert answer.status_code in (400, 422)
