"""How many threads a piece of work may use."""

import os
from contextvars import ContextVar

allowed: ContextVar[int | None] = ContextVar("cores", default=None)  # Set where several scenes share the processor.


def cores() -> int:
    """A cluster's job, or a container, may be given only some of a computer's."""
    return allowed.get() or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
