"""Answers, and the format that a client wants them in."""

from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from fastapi import Response

JSON = "application/json"


class Reply(NamedTuple):
    """The 200 of a direct route."""

    body: bytes
    headers: list[tuple[bytes, bytes]]


def json_response(content: Any, status: int = 200, **headers: str) -> Response:
    """The content is plain data already, so FastAPI's validation and encoding are skipped."""
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), status, headers, JSON)


@lru_cache(maxsize=64)
def preferred[Media: str](accept: str | None, *offers: Media) -> Media:
    """The offer that an Accept header likes best; the first, if it likes none."""
    liked = {}
    for item in (accept or "").lower().replace(" ", "").split(","):
        for offer in offers:
            if item.partition(";")[0] == offer:
                # Qualities are written 0, 0.x or 1, so they sort as text.
                liked[offer] = item.partition(";q=")[2] or "1"
    return max(liked, key=liked.__getitem__, default=offers[0])
