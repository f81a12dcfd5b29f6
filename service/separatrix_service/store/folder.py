"""A store in a folder: durable writes, and locks that end when their holder dies."""

import asyncio
import errno
import fcntl
import os
import shutil
import uuid
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from separatrix_service.errors import ConflictError, DiskFullError
from separatrix_service.store.backend import ANYTHING, Blob, ChangedError


class Folder:
    def __init__(self, root: Path) -> None:
        self._root, self._prefix = root, f"{root}/"

    def stamp(self, key: str) -> Hashable:
        try:
            stat = os.stat(self._prefix + key)  # noqa: PTH116 (A Path would double the time.)
        except FileNotFoundError, NotADirectoryError:
            return None
        return stat.st_mtime_ns, stat.st_ino, stat.st_size

    def get(self, key: str) -> Blob | None:
        stamp = self.stamp(key)  # First, so that it is never newer than the content.
        with suppress(FileNotFoundError, NotADirectoryError):
            return Blob((self._root / key).read_bytes(), stamp)
        return None

    def put(
        self, key: str, content: bytes, replacing: Hashable = ANYTHING, durable: bool = True
    ) -> None:
        path = self._root / key
        with self.hold(f"{path.parent.name}/.lock"), ExitStack() as cleanup:
            if replacing not in (ANYTHING, self.stamp(key)):
                raise ChangedError.of(key)
            cleanup.callback((draft := path.with_name(".draft")).unlink, missing_ok=True)
            draft.write_bytes(content)
            if durable:
                sync(draft)
            # Inodes are reused and clocks are coarse: only a later time lets `stamp` tell.
            with suppress(FileNotFoundError):
                previous = path.stat().st_mtime_ns
                for step in (1_000, 2_000_000_000):  # Some file systems count in two seconds.
                    if draft.stat().st_mtime_ns <= previous:
                        os.utime(draft, ns=(previous + step, previous + step))
            draft.replace(path)
            if durable:
                sync(path.parent)

    def move(self, key: str, to: str) -> None:
        sync((self._root / key).replace(self._root / to).parent)

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def files(self, folder: str) -> dict[str, float]:
        found = {}
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            os.scandir(self._prefix + folder) as files,
        ):
            for file in files:
                with suppress(FileNotFoundError):
                    found[file.name] = file.stat().st_mtime
        return found

    def folders(self, having: str = "") -> dict[str, Hashable]:
        names = os.listdir(self._root)  # noqa: PTH208 (Thousands of Paths are slow.)
        return {name: stamp for name in names if (stamp := self.stamp(f"{name}/{having}"))}

    @contextmanager
    def hold(self, key: str) -> Iterator[None]:
        with writing():
            if not (folder := (self._root / key).parent).is_dir():
                folder.mkdir(exist_ok=True)
                sync(self._root)
            with _locked(self._root / key):
                yield

    def is_held(self, key: str) -> bool:
        return _is_locked(self._root / key)


@contextmanager
def writing() -> Iterator[None]:
    """Turn the file system's refusals into our kinds of error."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFullError(
                "disk_full", "The store's disk is full. Delete unused models or enlarge it."
            ) from error
        if error.errno in (errno.EROFS, errno.EACCES):
            raise ConflictError(
                "store_read_only", "The store is read-only. Give this user write access to it."
            ) from error
        if error.errno == errno.EEXIST:
            cause = f"The store holds a file called {Path(error.filename).name!r}"
            raise ConflictError("name_taken", f"{cause}. Choose another name.") from None
        raise


def sync(path: Path) -> None:
    """Make a file's content, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Wait until no other thread or process holds `path`, and hold it."""
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private folder, removed on exit. Opening one removes those whose owners have died."""
    folder = parent / uuid.uuid4().hex
    with writing(), ExitStack() as stack:
        parent.mkdir(exist_ok=True)
        with _locked(parent / "lock"):  # Or a sweep could take a folder that is not yet held.
            for other in parent.iterdir():
                if other.is_dir() and not _is_locked(other / ".held"):
                    shutil.rmtree(other, ignore_errors=True)
            folder.mkdir()
            stack.callback(_remove, folder)
            stack.enter_context(_locked(folder / ".held"))
        yield folder


def _remove(folder: Path) -> None:
    """Unlinking a large upload takes tens of milliseconds, so an event loop hands it on."""
    remove = partial(shutil.rmtree, folder, ignore_errors=True)
    try:
        asyncio.get_running_loop().run_in_executor(None, remove)
    except RuntimeError:
        remove()
