"""Run a native reader in a process of its own, with its memory and time capped.

These readers allocate whatever a file declares, and may crash on a damaged one. The operating
system's limits hold for every such file, where a scan beforehand would have to foresee each.
"""

import os
import pickle
import re
import subprocess
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from signal import SIGXCPU
from typing import Any

from separatrix_service.limits import MIB
from separatrix_service.tables.reading import Partition
from separatrix_service.tables.table import MOST_BYTES_PER_BYTE

_COMMAND = (sys.executable, "-P", Path(__file__).with_name("loaders.py"))
_PROGRAM_BYTES = 128 * MIB  # What the interpreter and the libraries need for themselves.


def memory_allowed(partition: Partition) -> int:
    most = partition.limits.max_inflated_bytes
    return _PROGRAM_BYTES + min(2 * most, most // 16 + MOST_BYTES_PER_BYTE * partition.size)


def isolated(partition: Partition, loader: str, *arguments: object) -> Generator[Any]:
    """All that the function `loader` of loaders.py yields for this file."""
    source, memory, pipe = partition.source, memory_allowed(partition), subprocess.PIPE
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(_COMMAND, stdin=pipe, stdout=pipe, stderr=pipe, env=environment) as child:
        assert child.stdin and child.stdout and child.stderr  # noqa: PT018
        try:
            with suppress(BrokenPipeError), child.stdin as request:
                pickle.dump((memory, loader, source.data, arguments), request)
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    yield pickle.load(child.stdout)
            complaint = child.stderr.read().decode(errors="replace").strip()
            if child.wait() == -SIGXCPU or re.search("(?i)memory|limit exceeded", complaint):
                raise source.too_large()
            if child.returncode:
                kind = source.format.name.lower()
                raise source.unreadable(kind, complaint.rpartition("\n")[2] or "it is damaged")
        finally:
            child.kill()
