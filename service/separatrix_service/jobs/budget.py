"""The memory that requests in flight may hold between them."""

import os
import resource
import threading
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self, get_args

from separatrix_service.errors import BusyError
from separatrix_service.limits import MIB
from separatrix_service.settings import Settings

Use = Literal["transit", "questions", "fits"]
WAIT_SECONDS = 3.0
POLL_SECONDS = 0.02
_UNCOUNTED = MIB // 16  # So that no small request ever waits.
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Budget:
    """Each use has a third, so that no fit can starve scoring, nor bodies the work on them."""

    def __init__(self, settings: Settings) -> None:
        half = memory_available() // 2
        self.total = min(settings.memory_bytes, half // settings.workers)
        self.most_for_one = min(settings.max_fit_bytes, half)
        self.used: dict[Use, float] = dict.fromkeys(get_args(Use), 0)
        self.lock = threading.Lock()


class Hold:
    """One request's part of the budget, which a `with` block gives back."""

    def __init__(self, budget: Budget, use: Use) -> None:
        self._budget, self._use, self._size = budget, use, 0.0

    def grow(self, size: float) -> bool:
        """Hold `size` in all, if there is room. A huge one still leaves room for small ones."""
        budget, share = self._budget, self._budget.total / len(self._budget.used)
        if (size := min(size, 0.75 * share)) <= max(self._size, _UNCOUNTED):
            return True
        with budget.lock:
            more = size - self._size
            if (
                budget.used[self._use] + more > share
                or sum(budget.used.values()) + more > budget.total
            ):
                return False
            budget.used[self._use] += more
            self._size = size
        return True

    def set(self, size: float) -> None:
        """For memory that is in use already, whether or not there is room."""
        with self._budget.lock:
            self._budget.used[self._use] += size - self._size
            self._size = size

    def shrink(self, size: float) -> None:
        self.set(min(size, self._size))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.set(0)


def no_room() -> BusyError:
    return BusyError(
        "memory_busy",
        "Other requests hold the server's memory. Try again shortly, send fewer rows at a time, "
        "or raise SEPARATRIX_MEMORY_BYTES.",
    )


def memory_available() -> int:
    """The least of the machine's memory, the container's and this process's own limits."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)
