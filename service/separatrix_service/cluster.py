"""Run a function on each partition with Dask, which does all scheduling and retrying."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

lazy from dask.delayed import delayed
lazy from distributed import Client, KilledWorker, LocalCluster, as_completed

from separatrix import SeparatrixError, listed
from separatrix_service.allocator import keep_freed_memory
from separatrix_service.errors import BusyError
from separatrix_service.tables import Partition

PARTITION_BYTES = 64 * 2**20


class Cluster:
    split_bytes = PARTITION_BYTES

    def __init__(self, client: Any) -> None:
        self._client = client

    def map_merge[Result](
        self,
        function: Callable[[Partition, int, Any], Result],
        merge: Callable[[Result, Result], Result],
        partitions: Sequence[Partition],
        context: Any,
        advance: Callable[[int], None],
    ) -> Result:
        """Merge the results pairwise on the workers, in the partitions' order."""
        shared = delayed(_Parcel(context), traverse=False)
        level = [
            delayed(_call, pure=False)(function, _Parcel(partition), place, shared)
            for place, partition in enumerate(partitions)
        ]
        # Progress follows small markers, so that no result is kept once it has been merged.
        markers = [
            delayed(_second, pure=False)(leaf, partition.size)
            for leaf, partition in zip(level, partitions, strict=True)
        ]
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=False)
            level = [delayed(merge, pure=False)(*pair) for pair in pairs] + level[
                len(level) // 2 * 2 :
            ]
        root, *sizes = self._client.compute([*level, *markers])
        for size in as_completed(sizes, loop=self._client.loop):
            advance(size.result())
        return root.result()

    def map_in_order[Result](
        self,
        function: Callable[..., Iterator[Result]],
        partitions: Sequence[Partition],
        *context: Any,
    ) -> Iterator[Result]:
        """All that `function` yields for each partition, with only a few partitions under way."""
        waiting: deque[Any] = deque()
        shared = self._client.submit(_second, None, _Parcel(context), pure=False)
        for partition in partitions:
            waiting.append(
                self._client.submit(_listed, function, _Parcel(partition), shared, pure=False)
            )
            if len(waiting) > 2 * sum(self._client.nthreads().values()):
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()


class _Parcel:
    """Keeps Dask from taking tuples and dataclasses apart in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call[Result](
    function: Callable[..., Result], partition: _Parcel, place: int, context: _Parcel
) -> Result:
    keep_freed_memory()  # Dask starts its workers with the opposite setting.
    return function(partition.value, place, context.value)


def _listed[Result](
    function: Callable[..., Iterator[Result]], partition: _Parcel, context: _Parcel
) -> list[Result]:
    return list(function(partition.value, *context.value))


def _second[Result](_: object, value: Result) -> Result:
    return value


@contextmanager
def connected(address: str | None) -> Iterator[Cluster | None]:
    """The cluster at `address`; `local` starts one on loopback, and None is no cluster."""
    if address is None:
        yield None
        return
    if not find_spec("distributed"):
        raise SeparatrixError(
            "no_cluster_extra", "--cluster needs Dask. Install Separatrix with its `cluster` extra."
        )
    with ExitStack() as stack:
        target: Any = address
        if address == "local":
            local = LocalCluster(
                host="127.0.0.1",
                threads_per_worker=1,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            target = stack.enter_context(local)
        try:
            client = stack.enter_context(Client(target, timeout=10, set_as_default=False))
        except OSError, ValueError:
            raise BusyError(
                "cluster_unreachable",
                f"No Dask scheduler answers at {listed([address])}. Check the address, such as "
                "tcp://host:8786, or use --cluster local.",
            ) from None
        try:
            yield Cluster(client)
        except KilledWorker:
            raise BusyError(
                "worker_lost", "One partition killed several workers. Give them more memory."
            ) from None
