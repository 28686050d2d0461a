"""Numba."""

from mocap.compiled.jit import kernel

__all__ = ["kernel"]
