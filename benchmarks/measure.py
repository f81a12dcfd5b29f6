"""Timing, memory and data that the suites share."""

import os
import statistics
import subprocess
import time
import tracemalloc
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Work = Callable[[], Any]


def classes_of(rows: int, features: int, classes: int, seed: int = 0) -> tuple[Any, Any]:
    """Overlapping Gaussian classes, in random order."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) % classes)
    x = rng.standard_normal((rows, features))
    x += rng.normal(scale=1.5 / features**0.5, size=(classes, features))[labels]
    return x, labels


def race(*contenders: Work, rounds: int = 5) -> list[float]:
    """Median seconds for each. They take turns, so that the machine's drift hits all alike."""
    laps = [[_lap(work) for work in contenders] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*laps, strict=True)]


def _lap(work: Work) -> float:
    """Slow work runs once. Quick work runs on until the last contender's BLAS threads rest."""
    for _ in "settling", "timing":
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < 0.15:
            work()
            count += 1
        if elapsed > 1.5:
            break
    return elapsed / count


def allocated(work: Work) -> int:
    """The peak of what `work` allocates, in bytes."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def run(command: Sequence[str | Path]) -> tuple[float, int]:
    """Seconds and peak resident bytes of a command, which must succeed."""
    import psutil

    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        status = Path(f"/proc/{process.pid}/status")
        while psutil.Process(process.pid).status() != psutil.STATUS_ZOMBIE:
            # The kernel's own high-water mark; `wait4` would count the memory of this process.
            marks = [line.split()[1] for line in status.read_text().splitlines() if "VmHWM" in line]
            peak = max([peak, *(1024 * int(mark) for mark in marks)])
            time.sleep(0.02)
    if process.returncode != os.EX_OK:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, peak


def seconds(value: float) -> str:
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{value * scale:.3g} {unit}"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e7 else f"{size / 1e6:.2g} MB"


def against(ours: float, theirs: float) -> str:
    return f"{seconds(theirs)} ({theirs / ours:.{1 if theirs < 10 * ours else 0}f}x)"


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
