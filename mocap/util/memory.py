"""Keeps the steps of a long recording from adding up their memory."""

import ctypes
import platform


def return_freed_memory() -> None:
    """glibc keeps small allocations once they are freed: after an hour's check or C3D file, 250 MB of them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
