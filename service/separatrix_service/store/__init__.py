"""Versions of named models on disk, shared safely by any number of processes."""

from separatrix_service.store.backend import ChangedError
from separatrix_service.store.cache import ModelCache
from separatrix_service.store.maintenance import Outcome, check, copy
from separatrix_service.store.names import check_name, split_ref
from separatrix_service.store.payload import Payload
from separatrix_service.store.state import FORMAT, Action, Version
from separatrix_service.store.store import Card, Origin, Page, Store, before_commit

__all__ = [
    "FORMAT",
    "Action",
    "Card",
    "ChangedError",
    "ModelCache",
    "Origin",
    "Outcome",
    "Page",
    "Payload",
    "Store",
    "Version",
    "before_commit",
    "check",
    "check_name",
    "copy",
    "split_ref",
]
