"""Functions for a job's process to import."""

import os
import time

from separatrix_service.estimate import claim
from separatrix_service.jobs import report_progress
from separatrix_service.store import Store


def fail(error):
    raise error


def claiming(cost):
    claim(cost)
    return os.getpid()


def hoard(size):
    held = b"x" * size
    time.sleep(60)
    return len(held)


def commit_between(root, before, after):
    """Commit once the file `before` exists, and return once `after` does."""
    store = Store(root)
    report_progress(0.5, f"waiting in {os.getpid()}")
    wait_for(before)
    store.commit("m", {}, {}, activate=True)
    wait_for(after)
    return store.card("m")


def wait_for(path):
    while not path.exists():
        time.sleep(0.002)
