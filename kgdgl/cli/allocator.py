"""The allocator's settings. They hold for a whole process, so the library leaves them to the command."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """Have glibc keep a step's freed temporaries, so that the next step takes no page faults for them."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        if not mallopt(_M_MMAP_THRESHOLD, 128 << 20):
            mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that older releases accept
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)
