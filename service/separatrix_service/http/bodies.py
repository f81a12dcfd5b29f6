"""Receive a posted table, in whichever of its forms, without reading it."""

import io
import re
from asyncio import Future, create_task, to_thread
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from separatrix import SeparatrixError, listed
from separatrix_service.errors import UnreadableError, UnsupportedFormatError
from separatrix_service.limits import MIB, Limits
from separatrix_service.tables import Format, Source, decode_json, format_of
from separatrix_service.uploads import Upload

SPOOL_BYTES = 2 * MIB
MOST_PARTS = 1_000
CHUNKS_A_WRITE = 4
_JSON = Format.JSON
# Plain `curl -d` sends JSON under the form type.
_UNDECLARED = (b"", b"application/x-www-form-urlencoded")


class Spool:
    """Holds a body in memory, or once it is large in a file of the folder that `scratch` gives."""

    def __init__(self, scratch: Callable[[], Path] | None) -> None:
        self._scratch = scratch
        self._path: Path | None = None
        self._file: BinaryIO = io.BytesIO()

    def write(self, chunk: bytes) -> None:
        self._file.write(chunk)
        if self._scratch and isinstance(self._file, io.BytesIO) and self._file.tell() > SPOOL_BYTES:
            held, self._path = self._file, self._scratch() / "upload"
            self._file = self._path.open("wb")
            self._file.write(held.getbuffer())

    def finish(self) -> bytes | Path:
        with self._file as file:
            return file.getvalue() if isinstance(file, io.BytesIO) else self._path or b""


def query_of(scope: Scope) -> list[tuple[str, str]]:
    return parse_qsl(scope["query_string"].decode(errors="replace"), keep_blank_values=True)


async def receive_upload(
    scope: Scope,
    receive: Receive,
    headers: dict[bytes, bytes],
    limits: Limits,
    scratch: Callable[[], Path] | None = None,
) -> Upload:
    texts = query_of(scope) if scope["query_string"] else []
    media_type = headers.get(b"content-type", b"")
    if media_type == b"application/json" and b"content-encoding" not in headers:
        return Upload(Source(await receive_body(receive, scratch), _JSON), texts, {})
    if media_type.lower().startswith(b"multipart/"):
        return await _Form(media_type, texts, limits, scratch).receive(receive)

    undeclared = media_type.partition(b";")[0].strip().lower() in _UNDECLARED
    format = _JSON if undeclared else format_of(media_type.decode("latin-1"), None)
    encoding = headers.get(b"content-encoding", b"identity").lower()
    if encoding == b"gzip" and format in (Format.CSV, Format.TSV):
        format = Format.CSV_GZIP
    elif encoding != b"identity":
        raise UnsupportedFormatError(
            "unsupported_encoding", "Only CSV may have a Content-Encoding, and only gzip."
        )
    source = Source(await receive_body(receive, scratch), format, charset=_charset(media_type))
    if undeclared:
        with source.open() as file:
            if not re.search(rb"[{[]", file.read(1024)):
                raise UnreadableError(
                    "invalid_json",
                    "The body is not a JSON object. To send a file, use curl -F data=@FILE, or "
                    "--data-binary @FILE with its Content-Type, such as text/csv.",
                )
    return Upload(source, texts)


def _charset(media_type: bytes) -> str | None:
    from python_multipart.multipart import parse_options_header

    charset = parse_options_header(media_type)[1].get(b"charset", b"utf-8").decode("latin-1")
    return None if charset.lower() == "utf-8" else charset


async def refuse_body(receive: Receive) -> None:
    """For a route that takes none, where an option in a body would be silently ignored."""
    body, more = b"", True
    while more:
        message = await receive()
        body, more = (body + message.get("body", b"")).strip(), message.get("more_body", False)
        if not (b"{}".startswith(body) or b"null".startswith(body)):
            raise SeparatrixError(
                "unknown_option",
                "This route takes no body. Put any options in the query string, and a version "
                "in the path, as in /v1/models/NAME@1.",
            )


async def receive_body(receive: Receive, scratch: Callable[[], Path] | None = None) -> bytes | Path:
    message = await receive()
    if not message.get("more_body", False) and "body" in message:
        return message["body"]
    spool = Spool(scratch)
    try:
        await _pour(receive, spool.write, bool(scratch), message)
    finally:
        body = spool.finish()
    return body


async def _pour(
    receive: Receive, write: Callable[[bytes], object], to_disk: bool, message: Any = None
) -> None:
    """A write may wait for the disk, so a thread does it, while the next chunks arrive."""
    chunks: list[bytes] = []
    writing: Future[Any] | None = None
    try:
        while (message := message or await receive())["type"] == "http.request":
            chunks.append(message.get("body", b""))
            last, message = not message.get("more_body", False), None
            if not to_disk:
                write(chunks.pop())
            elif last or len(chunks) >= CHUNKS_A_WRITE:
                if writing:
                    await writing
                writing, chunks = create_task(to_thread(_write_each, write, chunks)), []
            if last:
                return
        raise ClientDisconnect
    finally:
        if writing:
            await writing


def _write_each(write: Callable[[bytes], object], chunks: list[bytes]) -> None:
    for chunk in chunks:
        write(chunk)


class _Form:
    """A multipart body: the file `data`, JSON `options`, and any other field as one option.

    Starlette's own parser would first copy the file to the system's temporary folder.
    """

    def __init__(
        self,
        media_type: bytes,
        texts: list[tuple[str, str]],
        limits: Limits,
        scratch: Callable[[], Path] | None,
    ) -> None:
        self._media_type, self._texts, self._limits, self._scratch = (
            media_type,
            texts,
            limits,
            scratch,
        )
        self._parts: list[tuple[str, str | None, str | None, Spool]] = []
        self._headers: dict[bytes, bytes] = {}
        self._header = [b"", b""]
        self._ended = False

    async def receive(self, receive: Receive) -> Upload:
        from python_multipart import MultipartParser
        from python_multipart.multipart import parse_options_header

        callbacks: Any = {
            "on_header_field": lambda data, start, end: self._extend(0, data[start:end]),
            "on_header_value": lambda data, start, end: self._extend(1, data[start:end]),
            "on_header_end": self._end_header,
            "on_headers_finished": self._begin_part,
            "on_part_data": lambda data, start, end: self._parts[-1][3].write(data[start:end]),
            "on_end": lambda: setattr(self, "_ended", True),
        }
        try:
            boundary = parse_options_header(self._media_type)[1].get(b"boundary", b"")
            await _pour(receive, MultipartParser(boundary, callbacks).write, bool(self._scratch))
        except SeparatrixError:
            raise
        except ValueError:
            self._ended = False
        finally:
            parts = [(name, file, kind, spool.finish()) for name, file, kind, spool in self._parts]
        if not self._ended:
            raise UnreadableError(
                "invalid_multipart", "The multipart body is malformed or cut short. Send it again."
            )
        return self._upload(parts)

    def _extend(self, which: int, piece: bytes) -> None:
        self._header[which] += piece

    def _end_header(self) -> None:
        self._headers[self._header[0].lower()], self._header = self._header[1], [b"", b""]

    def _begin_part(self) -> None:
        from python_multipart.multipart import parse_options_header

        if len(self._parts) >= MOST_PARTS:
            raise ValueError("too many parts")
        headers, self._headers = self._headers, {}
        about = parse_options_header(headers.get(b"content-disposition"))[1]
        name, filename, media_type = (
            text.decode(errors="replace") if text else None
            for text in (about.get(b"name"), about.get(b"filename"), headers.get(b"content-type"))
        )
        spool = Spool(self._scratch if name == "data" else None)
        self._parts.append((name or "", filename, media_type, spool))

    def _upload(self, parts: list[tuple[str, str | None, str | None, Any]]) -> Upload:
        names = [name for name, *_ in parts]
        if names.count("data") != 1 or names.count("options") > 1:
            raise SeparatrixError(
                "missing_data",
                f"Send one file part named 'data', as in curl -F data=@FILE. The parts sent were: "
                f"{listed(names) or 'none'}.",
            )
        values = {}
        for name, filename, media_type, content in parts:
            if name == "data":
                source = Source(
                    content,
                    format_of(media_type, filename),
                    charset=_charset((media_type or "").encode()),
                )
            elif name != "options":
                self._texts.append((name, content.decode(errors="replace")))
            elif not isinstance(values := decode_json(content or b"{}", self._limits), dict):
                raise SeparatrixError("invalid_option", "The part 'options' must be a JSON object.")
        return Upload(source, self._texts, values)
