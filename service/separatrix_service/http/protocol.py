"""uvicorn's HTTP protocol, with limits on headers and on silence, and with an express way."""

import asyncio
from http import HTTPStatus
from math import inf
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from separatrix import SeparatrixError
from separatrix_service.errors import LongHeaderError, SilenceError, UnreadableError
from separatrix_service.http.express import Express
from separatrix_service.http.problems import problem_response
from separatrix_service.settings import Settings

_LINGER_SECONDS = 2.0
_GATHERED_BYTES = 2**16
_ANSWER = b"HTTP/1.1 200 OK\r\ndate: %s\r\n%scontent-length: %d\r\nx-request-id: %s\r\n\r\n%s"
_MALFORMED = UnreadableError("invalid_http", "The request is not valid HTTP/1.1. Check the client.")


class Connection(HttpToolsProtocol):
    def __init__(self, settings: Settings, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.app_state["server"] = self.server_state  # For the readiness probe.
        self._most_header_bytes = settings.max_header_bytes
        self._read_seconds = settings.read_seconds
        self._header_bytes = 0  # An upper bound on those of the head, or trailer, in hand.
        self._heard = self.loop.time()
        self._express: Express = self.app_state["express"]
        self._is_between = True  # No request of the ordinary way is being read or answered.
        self._has_answered = False
        self.held = b""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._socket = transport
        super().connection_made(cast(asyncio.Transport, _GatheringTransport(transport, self.loop)))
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watching.cancel()
        self.held = b""
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        if not self.parser:  # What follows a refusal is thrown away, slowly enough to spare others.
            self.flow.pause_reading()
            self.loop.call_later(0.001, self.flow.resume_reading)
        elif self._is_between and self.deadline == inf and not self.flow.write_paused:
            self.held += data
            if not self._express.takes(self):
                self.hand_back()
        else:
            self.hand_back()
            self._parse(data)

    def answer(self, fields: bytes, request_id: bytes, body: bytes) -> None:
        """A 200 for the request that is held."""
        self.held, self._has_answered, self._heard = b"", True, self.loop.time()
        if self.timeout_keep_alive_task:
            self._unset_keepalive_if_required()
        if not self._socket.is_closing():
            date = self.server_state.default_headers[0][1]
            self._socket.write(_ANSWER % (date, fields, len(body), request_id, body))

    def hand_back(self) -> None:
        """Let whatever is held take the ordinary way."""
        if data := self.held:
            self.held = b""
            self._parse(data)

    def on_response_complete(self) -> None:
        cycle = self.cycle
        self._is_between = bool(
            self.parser
            and cycle.response_complete
            and not cycle.more_body
            and self.scope is cycle.scope
        )
        super().on_response_complete()

    def _parse(self, data: bytes | memoryview) -> None:
        self._is_between = False
        self._unset_keepalive_if_required()
        if not self._header_bytes:  # A head has one `read_seconds` in all, however it trickles.
            self._heard = self.loop.time()
        self._header_bytes += len(data)
        while data and self.parser:
            try:
                self.parser.feed_data(data)
                break
            except HttpParserUpgrade as offer:
                data = self._without_upgrade() + data[offer.args[0] :]
            except HttpParserError as error:
                self._refuse(
                    error.__context__
                    if isinstance(error.__context__, LongHeaderError)
                    else _MALFORMED
                )
        if self._header_bytes > self._most_header_bytes and self.parser:
            self._refuse(self._long_header())

    def on_headers_complete(self) -> None:
        if self._header_bytes > self._most_header_bytes:
            size = len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)
            if size > self._most_header_bytes:
                raise self._long_header()
        self._header_bytes, self._heard = 0, self.loop.time()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        if not self.cycle.body:  # uvicorn would copy a chunk into a bytearray, and out again.
            self.cycle.body = b""  # type: ignore[assignment]
        super().on_body(body)

    def resume_writing(self) -> None:
        self._heard = self.loop.time()
        super().resume_writing()

    def shutdown(self) -> None:
        self.deadline = 0
        self.hand_back()
        if self.cycle is None and not self._has_answered:  # Its first request is on the way.
            self.loop.call_later(1, super().shutdown)
        else:
            super().shutdown()

    def _watch(self) -> None:
        """One slow timer for each connection costs less than one for each request."""
        self._watching = self.loop.call_later(min(1, self._read_seconds / 4), self._watch)
        self.hand_back()  # A body that is slow to come is watched there.
        if self._is_between and self._has_answered and not self.transport.get_write_buffer_size():
            if self.loop.time() > self._heard + self.timeout_keep_alive:
                self.transport.close()
            return
        cycle, flow = self.cycle, self.flow
        is_answering = cycle and not cycle.response_complete
        is_sending = cycle is None or cycle.more_body or self.scope is not cycle.scope
        is_held_up = flow.read_paused or (is_answering and cycle.waiting_for_100_continue)
        is_reading = self.transport.get_write_buffer_size()
        if not is_reading and (is_held_up or not is_sending):
            self._heard = self.loop.time()
        elif self.loop.time() < self._heard + self._read_seconds:
            pass
        elif is_reading or self.scope is None:
            self.transport.abort()
        elif self.parser:
            self._refuse(
                SilenceError(
                    "read_timeout",
                    f"The request stopped arriving for {self._read_seconds:g} seconds. Send all "
                    "of it, as long as its Content-Length says, or raise SEPARATRIX_READ_SECONDS.",
                )
            )

    def _refuse(self, error: SeparatrixError) -> None:
        """Answer and hang up, but read on for a moment: a reset would destroy the answer."""
        self.parser = None  # type: ignore[assignment]
        cycle = self.cycle
        if cycle and not cycle.response_complete and not cycle.more_body:
            cycle.keep_alive = False  # An earlier request is whole, and its answer comes first.
            return
        self.loop.call_later(_LINGER_SECONDS, self.transport.close)
        if not (cycle and cycle.more_body and cycle.response_started):
            answer = problem_response({"path": ""} | dict(self.scope or {}), error)
            status = HTTPStatus(answer.status_code)
            fields = [
                b"%s: %s" % field for field in [*answer.raw_headers, (b"connection", b"close")]
            ]
            line = f"HTTP/1.1 {status} {status.phrase}".encode()
            self.transport.write(b"\r\n".join([line, *fields, b"", answer.body]))
        self.transport.write_eof()
        self.flow.resume_reading()
        if cycle and cycle.more_body:
            cycle.disconnected, cycle.scope["dropped"] = True, error  # type: ignore[typeddict-unknown-key]
            cycle.message_event.set()

    def _long_header(self) -> LongHeaderError:
        return LongHeaderError(
            "header_bytes_limit",
            f"The request's line and headers exceed {self._most_header_bytes:,} bytes. Put long "
            "options in the body, or raise SEPARATRIX_MAX_HEADER_BYTES.",
        )

    def _should_upgrade(self) -> bool:
        """So that uvicorn leaves an offer to change protocol to `_without_upgrade`."""
        return self.parser.get_method() != b"CONNECT"

    def _without_upgrade(self) -> bytes:
        """The head again, for a new parser: after `Upgrade: h2c`, the old one drops the body."""
        if not self._should_upgrade():
            return b"\0"  # What follows CONNECT is no request.
        parser, self.parser = self.parser, HttpRequestParser(self)
        line = parser.get_method(), self.url, parser.get_http_version().encode()
        kept = (b"%s: %s" % field for field in self.headers if field[0] != b"upgrade")
        return b"\r\n".join([b"%s %s HTTP/%s" % line, *kept, b"\r\n"])


class _GatheringTransport:
    """uvicorn sends an answer's head and body apart. Gathered, they make one packet."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._soon, self.is_closing = (
            transport,
            loop.call_soon,
            transport.is_closing,
        )
        self._pending: list[bytes] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._pending:
            self._soon(self._flush)
        self._pending.append(data)
        if len(data) > _GATHERED_BYTES:  # At once, so that the writer learns to wait.
            self._flush()

    def write_eof(self) -> None:
        self._flush()
        if not self.is_closing():
            self._transport.write_eof()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        pending, self._pending = self._pending, []
        if pending and not self.is_closing():
            self._transport.writelines(pending)
