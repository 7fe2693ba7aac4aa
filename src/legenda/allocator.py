"""How the C library's allocator treats large tensors."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from malloc.h


def reuse_freed_memory() -> None:
    """For a process that runs a model on a CPU, where it saves a tenth of the time.

    glibc hands each large block back to the kernel, which then has to clear it again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, 2**31 - 1)
