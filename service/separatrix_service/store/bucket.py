"""A store in an S3 bucket: conditional writes, and locks that lapse unless they are renewed."""

import os
import random
import threading
import time
import uuid
from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Any

from obstore import exceptions
from obstore.store import S3Store

from separatrix import SeparatrixError
from separatrix_service.errors import BusyError, ConflictError
from separatrix_service.store.backend import ANYTHING, Blob, ChangedError

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ClientConfig, RetryConfig

LEASE_SECONDS = 10.0
_LARGE_BYTES = 2**20


class Bucket:
    """A lock only spares writers from racing. If one lapses early, conditional writes decide."""

    def __init__(self, url: str) -> None:
        self.url, self._is_probed = url, False
        retry: RetryConfig = {"max_retries": 2, "retry_timeout": timedelta(seconds=3)}
        # Options given here displace the library's own reading of this variable.
        allow_http = os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("true", "1", "yes", "on")
        patient: ClientConfig = {
            "allow_http": allow_http,
            "connect_timeout": "3s",
            "timeout": "15m",
        }
        quick: ClientConfig = {**patient, "read_timeout": "4s"}
        with self._calling():
            self._client = S3Store.from_url(url, client_options=quick, retry_config=retry)
            # The whole of an upload would count as silence.
            self._uploader = S3Store.from_url(url, client_options=patient, retry_config=retry)

    def __reduce__(self) -> tuple[Any, ...]:
        return open_bucket, (self.url,)

    def stamp(self, key: str) -> Hashable:
        return (found := self._head(key)) and found["e_tag"]

    def get(self, key: str) -> Blob | None:
        with self._calling(), suppress(FileNotFoundError):
            found = self._client.get(key)
            stamp = found.meta["e_tag"]
            return Blob(found.bytes().to_bytes(), stamp)
        return None

    def put(
        self, key: str, content: bytes, replacing: Hashable = ANYTHING, durable: bool = True
    ) -> None:
        client = self._uploader if len(content) > _LARGE_BYTES else self._client
        mode: Any = "create" if replacing is None else {"e_tag": replacing}
        mode = "overwrite" if replacing is ANYTHING else mode
        # The library never repeats a conditional write, yet MinIO hangs up after refusing one.
        for is_last in False, False, True:
            try:
                with self._calling(writing=key):
                    client.put(key, content, mode=mode, use_multipart=False)
                return
            except BusyError:  # An attempt whose answer was lost may have landed.
                if (found := self.get(key)) and found.content == content:
                    return
                if is_last:
                    raise

    def move(self, key: str, to: str) -> None:
        with self._calling(writing=key):
            self._client.rename(key, to)

    def delete(self, key: str) -> None:
        with self._calling(writing=key), suppress(FileNotFoundError):
            self._client.delete(key)

    def files(self, folder: str) -> dict[str, float]:
        return {
            found["path"].partition("/")[2]: found["last_modified"].timestamp()
            for found in self._listed(folder)
        }

    def folders(self, having: str = "") -> dict[str, Hashable]:
        keys = ((*found["path"].partition("/"), found["e_tag"]) for found in self._listed(None))
        return {folder: tag for folder, _, file, tag in keys if file and having in ("", file)}

    @contextmanager
    def hold(self, key: str) -> Iterator[None]:
        holder, released = uuid.uuid4().bytes, threading.Event()

        def ours() -> Blob | None:
            return lease if (lease := self.get(key)) and lease.content.startswith(holder) else None

        def renew() -> None:
            while not released.wait(LEASE_SECONDS / 5):
                with suppress(SeparatrixError):
                    if lease := ours():
                        self.put(key, holder + uuid.uuid4().bytes, lease.stamp)

        while not self._take(key, holder):
            time.sleep(random.uniform(0.01, 0.1))
        (renewer := threading.Thread(target=renew, daemon=True)).start()
        try:
            yield
        finally:
            released.set()
            renewer.join()
            with suppress(SeparatrixError):  # It lapses in any case.
                if ours():
                    self.delete(key)

    def is_held(self, key: str) -> bool:
        return _is_fresh(self._head(key))

    def probe(self) -> None:
        """Refuse a service on which two racing writers could both win. Some ignore conditions."""
        if self._is_probed:
            return
        self._listed(".probe")  # A missing bucket or a wrong key shows here.
        key = f".probe/{uuid.uuid4().hex}"

        def wins(replacing: Hashable) -> bool:
            with suppress(ChangedError):
                self.put(key, uuid.uuid4().bytes, replacing)
                return True
            return False

        # A read-only key can still serve.
        with suppress(ConflictError), ThreadPoolExecutor(4) as threads:
            winners = [sum(threads.map(wins, [self.stamp(key)] * 4)) for _ in ("new", "existing")]
            self.delete(key)
            if winners != [1, 1]:
                raise SeparatrixError(
                    "invalid_store",
                    f"{self.url} does not honour conditional writes, so replicas could overwrite "
                    "each other's versions. Use Amazon S3, a recent MinIO, or a folder.",
                )
        self._is_probed = True

    def _take(self, key: str, holder: bytes) -> bool:
        if not _is_fresh(lease := self._head(key)):
            with suppress(ChangedError):
                self.put(key, holder, lease and lease["e_tag"])
                return True
        return False

    def _head(self, key: str) -> ObjectMeta | None:
        with self._calling(), suppress(FileNotFoundError):
            return self._client.head(key)
        return None

    def _listed(self, folder: str | None) -> list[ObjectMeta]:
        with self._calling():
            return list(self._client.list(folder).collect())

    @contextmanager
    def _calling(self, writing: str = "") -> Iterator[None]:
        """Turn the library's errors into our kinds."""
        try:
            yield
        except exceptions.PreconditionError, exceptions.AlreadyExistsError:
            raise ChangedError.of(writing) from None
        except (exceptions.BaseError, OSError, ValueError) as error:
            if writing and isinstance(error, exceptions.PermissionDeniedError):
                raise ConflictError(
                    "store_read_only", "The store is read-only. Give this key write access to it."
                ) from error
            cause = " ".join(str(error).partition("\n\n")[0].split())[:400]
            raise BusyError(
                "store_unavailable",
                f"{self.url} cannot be reached. Try again shortly; if it lasts, check that the "
                f"bucket exists, and the AWS_* variables. ({cause})",
            ) from error


@cache
def open_bucket(url: str) -> Bucket:
    """One for each process, which keeps its connections."""
    return Bucket(url)


def _is_fresh(lease: ObjectMeta | None) -> bool:
    return lease is not None and time.time() - lease["last_modified"].timestamp() < LEASE_SECONDS
