"""A parallel `map` over a stream, in bounded memory."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from mocap.util.cores import cores

Given = TypeVar("Given")
Made = TypeVar("Made")

_MOST_THREADS = 8  # Beyond this, the one thread that reads and writes cannot keep up; chosen.
_libraries = functools.cache(ThreadpoolController)


def in_threads(function: Callable[[Given], Made], items: Iterable[Given]) -> Iterator[Made]:
    """As `map`, with only a few items ahead in memory."""
    threads, coming = min(cores(), _MOST_THREADS), deque[Future[Made]]()
    # BLAS's own threads would only take the cores from these.
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        for item in items:
            coming.append(pool.submit(function, item))
            if len(coming) > 2 * threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
