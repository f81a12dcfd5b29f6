import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.api import ok
from tests.samples import B
from tests.server import running_server

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


@pytest.fixture
def exports(monkeypatch):
    """What a collector on loopback has been sent."""
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)
        yield received
        server.shutdown()


@pytest.mark.parametrize("settings", [{}, {"tracing": True}])
def test_scoring_is_traced_only_on_request(tmp_path, exports, settings):
    with running_server(tmp_path, **settings) as server:
        ok(server.client.post("/v1/models/m", json=B.json(method="lda")))
        under = {"traceparent": f"00-{TRACE}-{PARENT}-01"}
        ok(server.client.post("/v1/models/m/predict", json={"rows": [[3, 2]] * 2}, headers=under))
        server.client.post("/v1/models/m/predict?id=secret", json={"rows": [["secret", 2]]})
    if not settings:
        assert exports == []
        return
    *_, trained, scored, refused = [
        span
        for export in exports
        for span in ExportTraceServiceRequest.FromString(export)
        .resource_spans[0]
        .scope_spans[0]
        .spans
    ]
    assert (trained.name, scored.name) == (
        "POST /v1/models/{name}",
        "POST /v1/models/{ref}/predict",
    )
    assert (scored.trace_id.hex(), scored.parent_span_id.hex()) == (TRACE, PARENT)
    found = {
        each.key: each.value.string_value or each.value.int_value for each in scored.attributes
    }
    assert found.items() >= {"separatrix.model": "m", "separatrix.rows": 2}.items()
    assert "error.type" in [each.key for each in refused.attributes]
    assert b"secret" not in b"".join(exports)
