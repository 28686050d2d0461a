"""The one exception that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager

OUT_OF_MEMORY = "there is not enough memory for this. Close other programs, give fewer --jobs, or split the recording."


class InputError(ValueError):
    """Input that cannot be used. The message names the file or camera, the place and the remedy."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def warn(message: str) -> None:
    """On standard error, unless the caller has set up logging."""
    import logging

    logging.getLogger("mocap").warning("Warning: %s", message)
