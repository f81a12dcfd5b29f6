"""Durable writes, and locks that the kernel releases when their holder dies."""

import asyncio
import errno
import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from separatrix_service.errors import ConflictError, DiskFullError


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
        raise


def write_synced(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    sync(path)


def sync(path: Path) -> None:
    """Make a file's content, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other thread or process holds `path`, and hold it."""
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def is_locked(path: Path) -> bool:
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
        with locked(parent / "lock"):  # Or a sweep could take a folder that is not yet held.
            for other in parent.iterdir():
                if other.is_dir() and not is_locked(other / ".held"):
                    shutil.rmtree(other, ignore_errors=True)
            folder.mkdir()
            stack.callback(_remove, folder)
            stack.enter_context(locked(folder / ".held"))
        yield folder


def _remove(folder: Path) -> None:
    """Unlinking a large upload takes tens of milliseconds, so an event loop hands it on."""
    remove = partial(shutil.rmtree, folder, ignore_errors=True)
    try:
        asyncio.get_running_loop().run_in_executor(None, remove)
    except RuntimeError:
        remove()


def replace(path: Path, content: bytes, former: Path | None = None) -> None:
    """Swap in new content at once, with a later modification time than any that it has had.

    Inodes are reused and clocks are coarse, so only that lets one `stat` reveal every change.
    `former` is where `path` went, if it was renamed. The caller holds a lock on `path`.
    """
    draft = path.with_suffix(".draft")
    write_synced(draft, content)
    with suppress(FileNotFoundError):
        previous = (former if former and not path.exists() else path).stat().st_mtime_ns
        for step in (1_000, 2_000_000_000):  # Some file systems count in steps of two seconds.
            if draft.stat().st_mtime_ns <= previous:
                os.utime(draft, ns=(previous + step, previous + step))
    draft.replace(path)
    sync(path.parent)
