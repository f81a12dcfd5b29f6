"""Answers, and the format that a client wants them in."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from fastapi import Response

from separatrix_service.errors import NotAcceptableError

JSON = "application/json"
JSON_FIELD = (b"content-type", b"application/json")
_QUALITY = re.compile(r";q=([0-9]*\.?[0-9]+)")


class Reply(NamedTuple):
    """The 200 of a direct route."""

    body: bytes
    headers: list[tuple[bytes, bytes]]

    @classmethod
    def of(cls, body: bytes, headers: dict[str, str]) -> Reply:
        return cls(body, [(name.encode(), value.encode()) for name, value in headers.items()])


def json_response(content: Any, status: int = 200, **headers: str) -> Response:
    """The content is plain data already, so FastAPI's validation and encoding are skipped."""
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
    return Response(body, status, headers, JSON)


@lru_cache(maxsize=64)
def preferred[Media: str](accept: str | None, *offers: Media) -> Media:
    """The offer that an Accept header likes best; if it names none, the first."""
    ranges = {}
    for place, item in enumerate("".join((accept or "").lower().split()).split(",")):
        quality = _QUALITY.search(item)
        ranges[item.partition(";")[0]] = float(quality[1]) if quality else 1.0, -place
    liking = {}
    for offer in offers:
        # The narrowest range that covers an offer gives its quality, and wins a tie.
        for breadth, name in enumerate([offer, offer.partition("/")[0] + "/*", "*/*"]):
            if name in ranges:
                liking[offer] = ranges[name][0], -breadth, ranges[name][1]
                break
    if liked := [offer for offer in liking if liking[offer][0]]:
        return max(liked, key=liking.__getitem__)
    if offers[0] in liking:
        raise NotAcceptableError("not_acceptable", f"Let Accept allow one of {', '.join(offers)}.")
    return offers[0]
