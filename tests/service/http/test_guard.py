import json
import logging

import httpx
import pytest
from fastapi import FastAPI, Request
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

from separatrix_service.http import metrics, operation_routes, problems
from separatrix_service.http.access import Right
from separatrix_service.http.app import create_app
from separatrix_service.http.guard import Guard
from separatrix_service.http.routes import Route
from separatrix_service.jobs.budget import Budget
from separatrix_service.logs import JsonFormatter
from separatrix_service.settings import Settings
from tests.api import in_process, ok
from tests.samples import B

pytestmark = pytest.mark.anyio
KEYS = {"api_key": "full-secret", "predict_key": "predict-secret"}
DECLARED = [
    Route("card", "GET /v1/models/{ref}", Right.PREDICT),
    Route("predict", "POST /v1/models/{ref}/predict", Right.PREDICT, body={"text/csv": {}}),
]


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Choice(BaseModel):
    version: int


def guarded(app=None, **settings):
    """A client of a stand-in app, whose routes answer with the size of the body."""
    if app is None:
        app = FastAPI()
        problems.install(app)
        app.include_router(operation_routes.routes.router)

        @app.put("/v1/models/m/active")
        def activate(choice: Choice):
            raise KeyError("a secret cell")

        @app.api_route("/v{rest:path}", methods=["GET", "POST", "DELETE"], include_in_schema=False)
        async def measure(request: Request):
            return len(await request.body())

    transport = httpx.ASGITransport(
        Guard(app, DECLARED, Settings(**settings), metrics.Metrics(), Budget(Settings()))
    )
    return httpx.AsyncClient(transport=transport, base_url="http://localhost:8000")


@pytest.mark.parametrize(
    ("request_line", "statuses"),
    [
        ("GET /health/live", [200, 200, 200, 200]),
        ("GET /v2/health/ready", [200, 200, 200, 200]),
        ("GET /openapi.json", [200, 200, 200, 200]),
        ("GET /metrics", [401, 401, 200, 200]),
        ("GET /v1/models", [401, 401, 200, 200]),
        ("GET /v1/models/m@1", [401, 401, 200, 200]),
        ("GET /v1/models/m/versions", [401, 401, 200, 200]),
        ("POST /v1/models/m/predict", [401, 401, 200, 200]),
        ("POST /v1/models/m/prevalence", [401, 401, 200, 200]),
        ("POST /v2/models/m/versions/1/infer", [401, 401, 200, 200]),
        ("POST /v1/models/predict", [401, 401, 403, 200]),
        ("POST /v1/models/predict/update", [401, 401, 403, 200]),
        ("DELETE /v1/models/m", [401, 401, 403, 200]),
        ("GET /v1/models/m/export", [401, 401, 403, 200]),
        ("GET /v1/models/m/report", [401, 401, 403, 200]),
        ("GET /v1/jobs/1", [401, 401, 403, 200]),
        ("GET /unknown", [401, 401, 403, 200]),
    ],
)
async def test_what_each_key_may_do(request_line, statuses, tmp_path):
    """Here 200 stands for any answer that the key let through."""
    transport = httpx.ASGITransport(create_app(Settings(store=tmp_path, **KEYS)))
    client = httpx.AsyncClient(transport=transport, base_url="http://localhost")
    offers = [{}, *({"authorization": f"Bearer {key}-secret"} for key in ("x", "predict", "full"))]
    answers = [await client.request(*request_line.split(), headers=offer) for offer in offers]
    assert [a.status_code if a.status_code in (401, 403) else 200 for a in answers] == statuses


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"origin": "http://localhost:8000"}, None),
        ({"origin": "https://models.example"}, None),
        ({"origin": "http://localhost:9999"}, "origin_not_allowed"),
        ({"origin": "null"}, "origin_not_allowed"),
        ({"host": "[::1]:8000"}, None),
        ({"host": "Models.example:80"}, None),
        ({"host": "other.example", "origin": "http://other.example"}, "host_not_allowed"),
    ],
)
async def test_foreign_pages_are_refused(headers, code):
    answer = await guarded(allowed_hosts="models.example").post("/v1/models/m", headers=headers)
    assert (answer.json()["code"] if answer.is_error else None) == code


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    ("request_line", "content_type", "size", "status"),
    [
        ("POST /v1/models/m", "text/csv", 100, 200),
        ("POST /v1/models/m", "text/csv", 101, 413),
        ("POST /v1/models/m", "application/json", 10, 200),
        ("POST /v1/models/m", "application/json", 11, 413),
    ],
)
async def test_bodies_are_limited(request_line, content_type, size, status, chunked):
    async def chunks():
        for _ in range(size):
            yield b"1"

    answer = await guarded(max_body_bytes=100, max_json_bytes=10).request(
        *request_line.split(),
        content=chunks() if chunked else b"1" * size,
        headers={"content-type": content_type},
    )
    assert answer.status_code == status


@pytest.mark.parametrize(("kind", "status"), problems.STATUSES.items())
async def test_errors_from_a_raw_handler_become_problems(kind, status):
    async def handler(scope, receive, send):
        raise kind("some_code", "Cause. Cure.")

    client = guarded(handler)
    answer = await client.post("/v1/models/m/predict")
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json().items() >= {"status": status, "code": "some_code"}.items()
    assert ("retry-after" in answer.headers) == (status == 503)
    answer = await client.post("/v2/models/m/infer")
    assert (answer.status_code, answer.json()) == (status, {"error": "Cause. Cure."})


async def test_request_ids_are_kept_if_plain_and_otherwise_made():
    client = guarded()
    offers = ["trace-1", 'a "b"', "x" * 200, ""]
    answers = [await client.get("/health/live", headers={"x-request-id": id}) for id in offers]
    ids = {answer.headers["x-request-id"] for answer in answers}
    assert (len(ids), ids & set(offers)) == (4, {"trace-1"})


async def test_the_log_has_faults_but_no_scoring_cells_or_keys(caplog):
    caplog.set_level(logging.INFO, "separatrix")
    client = guarded(**KEYS)
    client.headers["authorization"] = "Bearer full-secret"
    await client.post("/v1/models/m/predict")
    answer = await client.put("/v1/models/m/active?id=secret", json={"version": 1})
    (line,) = [JsonFormatter().format(record) for record in caplog.records]
    entry = json.loads(line)
    assert (answer.status_code, entry["status"], entry["trace"][-1]) == (500, 500, "KeyError")
    assert entry["request_id"] == answer.headers["x-request-id"]
    assert "secret" not in line + answer.text


def test_metrics_count_with_bounded_labels(monkeypatch, tmp_path):
    monkeypatch.setattr(metrics, "MAX_DECISION_SERIES", 3)
    call = in_process(tmp_path)
    for name in "mn":
        table = B.json(method="lda") | {
            "labels": [f'{label}"!'[: 3 if label == "a" else 1] for label in B.labels]
        }
        ok(call("POST", f"/v1/models/{name}", json=table))
    call("POST", "/v1/models/m", json={})
    for path in ("/a", "/b", "/v1/models/m"):
        call("GET", path)
    ok(call("POST", "/v1/models/m/predict", json={"rows": [[0, 2], [3, 2], [3, 2], [None, None]]}))
    row = {"name": "x", "shape": [2], "datatype": "FP64", "data": [3, 2]}
    for name in "mnn":
        ok(call("POST", f"/v2/models/{name}/infer", json={"inputs": [row]}))
    samples = {
        (sample.name.removeprefix("separatrix_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(call("GET", "/metrics").text)
        for sample in family.samples
    }
    expected = {
        ("requests_total", "other", "404"): 2,
        ("request_duration_seconds_count", "read_card"): 1,
        ("rows_total", "m"): 5,
        ("decisions_total", 'a"!', "m"): 1,
        ("decisions_total", "b", "m"): 3,
        ("decisions_total", "", "m"): 1,
        ("decisions_total", "_other", "_other"): 2,
        ("trainings_total", "failed"): 1,
    }
    assert samples.items() >= expected.items()
