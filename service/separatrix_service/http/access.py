"""Who may call what: keys, and the checks that keep web pages away from a local server."""

import hmac
import ipaddress
import re
from functools import lru_cache

from separatrix import listed
from separatrix_service.errors import ForbiddenError, UnauthorizedError
from separatrix_service.http import sessions
from separatrix_service.http.keys import Holder, Keys
from separatrix_service.http.keys import Right as Right
from separatrix_service.settings import Settings

Headers = dict[bytes, bytes]
SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})


class Access:
    def __init__(self, settings: Settings) -> None:
        self._keys = Keys(settings)
        self._hosts = settings.allowed_hosts

    def check(self, method: str, headers: Headers, needed: Right) -> str | None:
        """The name of the caller's key, if the request needs one."""
        caller = None
        if (keys := self._keys.valid()) is None:
            _check_host(headers.get(b"host", b"localhost"), self._hosts)
        elif needed:
            caller = _check_key(keys, headers, needed)
        if b"origin" in headers and method not in SAFE_METHODS:
            self._check_origin(headers[b"origin"], headers.get(b"host", b""))
        return caller

    def _check_origin(self, origin: bytes, host: bytes) -> None:
        """Any web page can make a browser post a form to any address, loopback included."""
        site = origin.partition(b"://")[2].lower()
        if not site or (site != host.lower() and _host_name(site) not in set(self._hosts) - {"*"}):
            raise ForbiddenError(
                "origin_not_allowed",
                f"A page at {listed([origin.decode('latin-1')])} may not call this server. "
                "If that is the server's own name, add it to SEPARATRIX_ALLOWED_HOSTS.",
            )


def _check_key(keys: dict[bytes, Holder], headers: Headers, needed: Right) -> str:
    authorization = headers.get(b"authorization", b"")
    offered = authorization[7:].lstrip() if authorization[:7].lower() == b"bearer " else b""
    if not authorization and b"cookie" in headers:
        offered = sessions.key_behind(headers[b"cookie"], keys)
    for key, holder in keys.items():
        if hmac.compare_digest(offered, key):
            if holder.right >= needed:
                return holder.name
            raise ForbiddenError(
                "key_not_allowed", "This key may only score and read cards. Use the API key."
            )
    raise UnauthorizedError(
        "invalid_key" if authorization else "missing_key",
        "Send a valid key, as the header 'Authorization: Bearer KEY'.",
    )


@lru_cache(maxsize=64)
def _check_host(host: bytes, allowed: tuple[str, ...]) -> None:
    """A page can point its own domain at this address, and then passes the Origin check."""
    name = _host_name(host)
    if name == "localhost" or name in allowed or "*" in allowed:
        return
    try:
        ipaddress.ip_address(name)
    except ValueError:
        raise ForbiddenError(
            "host_not_allowed",
            f"With no key, this server does not answer to the name {listed([name])}. "
            "Add it to SEPARATRIX_ALLOWED_HOSTS, or set SEPARATRIX_API_KEY.",
        ) from None


def _host_name(host: bytes) -> str:
    return re.sub(r":[0-9]*$", "", host.decode("latin-1")).strip("[]").lower()
