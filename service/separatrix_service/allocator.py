"""Keep glibc from returning each batch's memory to the system, only to fault it in again."""

import ctypes
import platform

from separatrix_service.limits import MIB

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _TOP_PAD = -1, -3, -2


def keep_freed_memory(most: int = 32 * MIB) -> None:
    """Blocks of up to `most` bytes are kept. Larger ones grow without being copied."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, most)
        mallopt(_TRIM_THRESHOLD, 64 * MIB)
        mallopt(_TOP_PAD, 16 * MIB)
