"""uvicorn's HTTP protocol, with each connection's writes gathered until the loop comes round.

uvicorn sends an answer's head and body apart, and at once. Gathered, they make one packet; and
waiting requests are scored back to back, with no trip through the kernel to cool the caches.
"""

import asyncio
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class GatheringProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _GatheringTransport(transport, self.loop)))

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        while data and self.parser:
            try:
                self.parser.feed_data(data)
                return
            except HttpParserUpgrade as offer:
                data = self._without_upgrade() + data[offer.args[0] :]
            except HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return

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

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        pending, self._pending = self._pending, []
        if pending and not self.is_closing():
            self._transport.writelines(pending)
