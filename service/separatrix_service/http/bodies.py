"""Receive a posted table, in whichever of its forms, without reading it."""

import io
import re
from asyncio import Future, create_task, to_thread, wrap_future
from collections import UserDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, cast
from urllib.parse import parse_qsl

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from separatrix import LimitError, SeparatrixError, listed
from separatrix_service import estimate
from separatrix_service.errors import UnreadableError, UnsupportedFormatError
from separatrix_service.estimate import Cost
from separatrix_service.limits import MIB, Limits
from separatrix_service.tables import Format, Source, decode_json, format_of
from separatrix_service.uploads import Upload

SPOOL_BYTES = 2 * MIB
MOST_PARTS, MOST_FIELD_BYTES = 1_000, MIB
CHUNKS_A_WRITE = 4
_JSON = Format.JSON
_UNPACKED = (Format.CSV, Format.TSV, Format.ARROW, Format.ARROW_FILE)
# Plain `curl -d` sends JSON under the form type.
_UNDECLARED = ("", "application/x-www-form-urlencoded")
JSON_TYPES = (b"application/json", _UNDECLARED[1].encode())
_joiner = ThreadPoolExecutor(1)  # Several at once would take the loop's core.

type Scratch = Callable[[], Path] | None


class Spool:
    """Holds a body in memory, or once it is large in a file of the folder that `scratch` gives."""

    def __init__(self, scratch: Scratch) -> None:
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


class _Options(UserDict[str, Any]):
    """The part `options`, decoded when first read: a large one would hold up the loop."""

    def __init__(self, text: bytes, limits: Limits) -> None:
        self.text, self._limits = text, limits

    @cached_property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        estimate.claim(estimate.decoding(len(self.text)))
        if not isinstance(values := decode_json(self.text or b"{}", self._limits), dict):
            raise SeparatrixError("invalid_option", "The part 'options' must be a JSON object.")
        return values


def upload_cost(upload: Upload) -> Cost:
    """What can be told without reading it."""
    source, options = upload.source, cast(object, upload.values)
    cost = estimate.receiving(source.size + (len(options.text) if type(options) is _Options else 0))
    if source.format is _JSON:
        return cost
    return cost.plus(estimate.ANY_FILE if source.format in _UNPACKED else estimate.PACKED_FILE)


def query_of(scope: Scope) -> list[tuple[str, str]]:
    return parse_qsl(scope["query_string"].decode(errors="replace"), keep_blank_values=True)


async def receive_upload(
    scope: Scope,
    receive: Receive,
    headers: dict[bytes, bytes],
    limits: Limits,
    scratch: Scratch = None,
) -> Upload:
    texts = query_of(scope) if scope["query_string"] else []
    media_type = headers.get(b"content-type", b"")
    if media_type == b"application/json" and b"content-encoding" not in headers:
        return Upload(Source(await receive_body(receive, scratch), _JSON), texts, {})
    kind, parameters = parse_options_header(media_type.decode("latin-1"))
    if kind.startswith("multipart/"):
        return await _receive_form(receive, parameters.get("boundary", ""), texts, limits, scratch)

    undeclared = kind in _UNDECLARED
    format = _JSON if undeclared else format_of(kind, None)
    encoding = headers.get(b"content-encoding", b"identity").lower()
    if encoding == b"gzip" and format in (Format.CSV, Format.TSV):
        format = Format.CSV_GZIP
    elif encoding != b"identity":
        raise UnsupportedFormatError(
            "unsupported_encoding", "Only CSV may have a Content-Encoding, and only gzip."
        )
    source = Source(await receive_body(receive, scratch), format, charset=parameters.get("charset"))
    if undeclared:
        with source.open() as file:
            if not re.search(rb"[{[]", file.read(1024)):
                raise UnreadableError(
                    "invalid_json",
                    "The body is not a JSON object. To send a file, use curl -F data=@FILE, or "
                    "--data-binary @FILE with its Content-Type, such as text/csv.",
                )
    return Upload(source, texts)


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


async def receive_body(receive: Receive, scratch: Scratch = None) -> bytes | Path:
    message = await receive()
    if not message.get("more_body", False) and "body" in message:
        return message["body"]
    if not scratch:  # A buffer that grows would be copied again and again, on the loop.
        chunks: list[bytes] = []
        await _pour(receive, chunks.append, False, message)
        if len(chunks) <= 16:
            return b"".join(chunks)
        return await wrap_future(_joiner.submit(b"".join, chunks))
    spool = Spool(scratch)
    try:
        await _pour(receive, spool.write, True, message)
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


async def _receive_form(
    receive: Receive, boundary: str, texts: list[tuple[str, str]], limits: Limits, scratch: Scratch
) -> Upload:
    """The file `data`, JSON `options`, and any other field as one option.

    Starlette's own parser would first copy the file to the system's temporary folder.
    """
    segments: list[MultipartSegment] = []
    spools: list[Spool] = []
    field_bytes = 0

    def write(chunk: bytes) -> None:
        nonlocal field_bytes
        for event in parser.parse(chunk) if chunk else ():
            if isinstance(event, MultipartSegment):
                segments.append(event)
                spools.append(Spool(scratch if event.name == "data" else None))
            elif event:
                if segments[-1].name not in ("data", "options"):
                    field_bytes += len(event)
                    if field_bytes > MOST_FIELD_BYTES:
                        raise LimitError(
                            "form_limit",
                            f"The form's fields exceed {MOST_FIELD_BYTES:,} bytes. Send the "
                            "table as the part 'data', and long options as JSON in 'options'.",
                        )
                spools[-1].write(event)

    try:
        with PushMultipartParser(boundary, max_segment_count=MOST_PARTS) as parser:
            await _pour(receive, write, bool(scratch))
    except MultipartError:
        raise UnreadableError(
            "invalid_multipart", "The multipart body is malformed or cut short. Send it again."
        ) from None
    finally:
        contents: list[Any] = [spool.finish() for spool in spools]

    names = [segment.name for segment in segments]
    values: Any = {}
    if names.count("data") != 1 or names.count("options") > 1:
        raise SeparatrixError(
            "missing_data",
            f"Send one file part named 'data', as in curl -F data=@FILE. The parts sent were: "
            f"{listed(names) or 'none'}.",
        )
    for part, content in zip(segments, contents, strict=True):
        if part.name == "data":
            source = Source(
                content, format_of(part.content_type, part.filename), part.filename, part.charset
            )
        elif part.name != "options":
            texts.append((part.name or "", content.decode(errors="replace")))
        else:
            values = _Options(content, limits)
    return Upload(source, texts, values)
