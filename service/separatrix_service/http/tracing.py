"""A span for each request, sent wherever OpenTelemetry's own variables say.

It is made once the answer has gone. The stock middleware costs several times a 1-row request.
"""

import time

from starlette.datastructures import Headers
from starlette.types import Scope
lazy from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
lazy from opentelemetry.propagate import extract
lazy from opentelemetry.sdk.resources import OTELResourceDetector, Resource
lazy from opentelemetry.sdk.trace import TracerProvider
lazy from opentelemetry.sdk.trace.export import BatchSpanProcessor
lazy from opentelemetry.trace import SpanKind, StatusCode

import separatrix
from separatrix import SeparatrixError


class Tracing:
    def __init__(self) -> None:
        try:
            ours = Resource.create({"service.name": "separatrix"})
            self._provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()))
            self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        except ImportError:
            raise SeparatrixError(
                "no_tracing_extra", "Tracing needs Separatrix's `tracing` extra. Install it."
            ) from None
        self._tracer = self._provider.get_tracer("separatrix", separatrix.__version__)

    def record(self, scope: Scope, request_id: bytes, status: int, seconds: float) -> None:
        """Like the log, a span holds no cell, query string or key."""
        method, _, template = scope["declared"].line.partition(" ")
        version, rows = scope.get("scored", (None, None))
        attributes = {
            "http.request.method": scope["method"],
            "http.route": template or None,
            "url.path": scope["path"][:200],
            "http.response.status_code": status,
            "error.type": scope.get("problem"),
            "separatrix.request_id": request_id.decode(),
            "separatrix.model": version and version.name,
            "separatrix.version": version and version.number,
            "separatrix.rows": rows,
        }
        now = time.time_ns()
        span = self._tracer.start_span(
            f"{method} {template}" if template else "HTTP",
            extract(Headers(scope=scope)),
            SpanKind.SERVER,
            {name: value for name, value in attributes.items() if value is not None},
            start_time=now - int(seconds * 1e9),
        )
        if status >= 500:
            span.set_status(StatusCode.ERROR)
        span.end(now)

    def close(self) -> None:
        self._provider.shutdown()
