"""Logs as one JSON object per line. They never hold a cell, a query string or a key."""

import logging
import traceback
from datetime import UTC, datetime

import orjson

log = logging.getLogger("separatrix")


class RemoteError(Exception):
    """An unexpected failure in another process. Its arguments are that failure's `trace`."""


def trace(error: BaseException) -> list[str]:
    """Where an error arose and its type, without its message, which may quote the user's data."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
    return [*lines, *(error.args if isinstance(error, RemoteError) else [type(error).__name__])]


class JsonFormatter(logging.Formatter):
    """Adds the entries of `extra={"fields": {...}}` to the time, level and message."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "message": record.getMessage().strip(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            entry["trace"] = trace(record.exc_info[1])
        return orjson.dumps(entry).decode()


def configure_logging(level: str) -> None:
    """Send our records, and other libraries' warnings, to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    log.setLevel(level.upper())
