"""Small scoring requests, answered together with the others of their turn of the event loop.

ASGI costs several times what scoring a row does. So a connection brings such a request straight
here, and no timer delays it. Scoring changes nothing, so whatever is in any way amiss is simply
handed back to take the ordinary way, which alone knows how to refuse, wait or load a model.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from time import perf_counter
from typing import Any, NamedTuple, Protocol

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser, parse_url

from separatrix import SeparatrixError
from separatrix_service.http.access import Headers
from separatrix_service.http.bodies import query_of
from separatrix_service.http.guard import Guard
from separatrix_service.http.routes import Route
from separatrix_service.http.scorer import Form, Scorer
from separatrix_service.settings import Settings

HEAD_BYTES, BODY_BYTES = 2**12, 2**14
_UNUSUAL = frozenset({b"expect", b"transfer-encoding", b"content-encoding"})


class Head(NamedTuple):
    """What a request's line and headers say. One client sends much the same again and again."""

    route: Route
    headers: Headers
    length: int
    form: Form
    url: bytes


class Client(Protocol):
    held: bytes
    """The request as it came, for as long as the client waits for its answer from here."""

    def answer(self, fields: bytes, request_id: bytes, body: bytes) -> None: ...

    def hand_back(self) -> None: ...


type _Request = tuple[Client, Head, bytes, Any]
"""With its body, and its `Single` if it has one row."""


class Express:
    def __init__(self, guard: Guard, scorer: Scorer, settings: Settings) -> None:
        self._guard, self._scorer = guard, scorer
        self._most_head = min(HEAD_BYTES, settings.max_header_bytes)
        self._most_body = min(BODY_BYTES, settings.max_body_bytes, settings.max_json_bytes)
        if settings.tracing or settings.access_log:
            self._most_head = 0
        self._waiting: list[tuple[Client, bytes, Head]] = []
        self._started = 0.0
        self._head = lru_cache(maxsize=1024)(self._read_head)

    def takes(self, client: Client) -> bool:
        """Whether what the client holds is such a request, or its head and part of its body."""
        data = client.held
        end = data.find(b"\r\n\r\n", 0, self._most_head) + 4
        if end < 4 or not (head := self._head(data[:end])):
            return False
        if (lacking := end + head.length - len(data)) == 0:
            if not self._waiting:
                asyncio.get_running_loop().call_soon(self._answer_all)
            self._waiting.append((client, data, head))
        return lacking >= 0

    def _answer_all(self) -> None:
        waiting, self._waiting, self._started = self._waiting, [], perf_counter()
        groups: dict[object, list[_Request]] = defaultdict(list)
        check = self._guard.access.check
        try:
            for client, data, head in waiting:
                if client.held is data:
                    route, headers, length, form, url = head
                    try:
                        check("POST", headers, route.right)
                    except SeparatrixError:
                        continue
                    body = data[-length:]
                    single = form.single(body) if len(waiting) > 1 else None
                    key = (url, single[0]) if single else client
                    groups[key].append((client, head, body, single))
            for group in groups.values():
                self._answer(group)
        finally:
            for client, data, _ in waiting:
                if client.held is data:
                    client.hand_back()

    def _answer(self, group: list[_Request]) -> None:
        """A group that cannot be scored together is halved, down to the request at fault."""
        _, head, body, _ = group[0]
        form = head.form
        if len(group) == 1:
            exchange = form.exchange(body)
            if scored := self._scorer.at_once(form.ref, exchange):
                body, fields = exchange.write(scored)
                self._send(group, b"".join([b"%s: %s\r\n" % field for field in fields]), [body])
            return
        singles = [request[3] for request in group]
        if scored := self._scorer.at_once(form.ref, form.joined(body, singles), together=True):
            self._send(group, b"content-type: application/json\r\n", form.each(scored, singles))
        else:
            self._answer(group[: len(group) // 2])
            self._answer(group[len(group) // 2 :])

    def _send(self, group: list[_Request], fields: bytes, bodies: Iterable[bytes]) -> None:
        request_id = self._guard.request_id
        for (client, head, _, _), body in zip(group, bodies, strict=True):
            client.answer(fields, request_id(head.headers), body)
        self._guard.record(head.route.name, 200, perf_counter() - self._started, len(group))

    def _read_head(self, text: bytes) -> Head | None:
        if not text.startswith(b"POST /"):
            return None
        parser = HttpRequestParser(fields := _Fields())
        try:
            parser.feed_data(text)
            url, headers = parse_url(fields.url), dict(fields.headers)
            route, parts, _ = self._guard.find("POST", url.path.decode("ascii"))
        except HttpParserError, HttpParserUpgrade, UnicodeError:
            return None
        length = int(headers.get(b"content-length", 0))
        if not (
            route.express
            and 0 < length <= self._most_body
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and not (parser.should_upgrade() or fields.ended or b"%" in url.path)
            and len(headers) == len(fields.headers)
            and b"host" in headers
            and _UNUSUAL.isdisjoint(headers)
        ):
            return None
        texts = query_of({"query_string": url.query or b""})
        form = route.express(headers, texts, *parts)
        return form and Head(route, headers, length, form, fields.url)


class _Fields:
    """What httptools calls as it parses."""

    def __init__(self) -> None:
        self.url, self.ended = b"", False
        self.headers: list[tuple[bytes, bytes]] = []

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value.rstrip(b" \t")))

    def on_body(self, _: bytes) -> None:
        self.ended = True

    def on_message_complete(self) -> None:
        self.ended = True
