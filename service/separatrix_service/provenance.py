"""The card's record of the table that a version was trained on."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from math import inf
from pathlib import PurePath
from typing import Any

from separatrix_service.tables import Source


@contextmanager
def describing(
    sources: Sequence[Source], most_bytes: float = inf
) -> Iterator[Callable[[int | None], dict[str, Any]]]:
    """Gives a function from the count of rows to the card's `data`. Files are hashed meanwhile,
    unless they exceed `most_bytes`."""
    given_up = threading.Event()
    names = [PurePath(source.name).name for source in sources if source.name]
    name = ", ".join(names if len(names) <= 3 else [names[0], "...", names[-1]]) or None

    def checksum() -> str | None:
        if sum(source.size for source in sources) > most_bytes:
            return None
        digest = hashlib.sha256()
        for source in sources:
            with source.open() as file:
                while not given_up.is_set() and (chunk := file.read(2**22)):
                    digest.update(chunk)
        return digest.hexdigest()

    with ThreadPoolExecutor(1) as thread:
        hashed = thread.submit(checksum)
        try:
            yield lambda rows: {"sha256": hashed.result(), "rows": rows, "name": name}
        finally:
            given_up.set()
