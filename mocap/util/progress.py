"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[int, int | None], None]  # Work done so far, and in all if known.


def unreported(done: int, total: int | None) -> None:
    """For callers that do not ask."""
