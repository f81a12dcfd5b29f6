"""Kinds of failure beyond the core's two. The HTTP layer maps each kind to a status.

A plain `SeparatrixError` is readable but invalid input; a `LimitError` is input past a limit.
"""

from separatrix import SeparatrixError


class UnreadableError(SeparatrixError):
    """Bytes that are not what they claim to be."""


class UnsupportedFormatError(SeparatrixError):
    """A format that the service does not read."""


class NotAcceptableError(SeparatrixError):
    """The client rules out every format that the answer comes in."""


class SilenceError(SeparatrixError):
    """A request that stopped arriving."""


class LongHeaderError(SeparatrixError):
    """A request whose line and headers are past their limit."""


class UnauthorizedError(SeparatrixError):
    """No key, or an unknown one."""


class ForbiddenError(SeparatrixError):
    """A key, origin or host that may not do this."""


class NotFoundError(SeparatrixError):
    """No such model, version or job."""


class ConflictError(SeparatrixError):
    """The state of the store forbids it; a damaged or too new version is such a state."""


class BusyError(SeparatrixError):
    """The same request may succeed later."""


class DiskFullError(SeparatrixError):
    """The store has no room."""
