"""Signing in from a browser: a cookie that stands for a key, without holding it.

It is an expiry time signed with the key. So any worker or replica can check it with nothing
stored, and it ends when the key is withdrawn.
"""

import hmac
import time
from collections.abc import Iterable
from urllib.parse import quote

from starlette.requests import HTTPConnection, cookie_parser
from starlette.types import Scope

COOKIE = "separatrix_session"
SECONDS = 7 * 24 * 3600


def token(key: bytes) -> str:
    return _signed(str(int(time.time()) + SECONDS), key)


def key_behind(cookies: bytes, keys: Iterable[bytes]) -> bytes:
    """The key that signed the cookie; empty if none did, or if it has expired."""
    offered = cookie_parser(cookies.decode("latin-1")).get(COOKIE, "")
    expiry = offered.partition(".")[0]
    if offered.isascii() and expiry.isdigit() and float(expiry) > time.time():
        return next(
            (key for key in keys if hmac.compare_digest(offered, _signed(expiry, key))), b""
        )
    return b""


def way_to_sign_in(scope: Scope) -> dict[str, str]:
    """Headers for a 401 that take a browser from a report to the workbench, and then back."""
    _, _, wanted = scope["path"].partition("/v1/models/")
    is_browser = "text/html" in HTTPConnection(scope).headers.get("accept", "")
    if not (is_browser and wanted.endswith("/report")):
        return {}
    back = quote(f"v1/models/{wanted}?".encode(errors="replace") + scope["query_string"], safe="")
    return {"refresh": f"0; url=../../../#next={back}"}


def _signed(expiry: str, key: bytes) -> str:
    return f"{expiry}.{hmac.new(key, f'session until {expiry}'.encode(), 'sha256').hexdigest()}"
