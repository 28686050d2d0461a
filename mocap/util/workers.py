"""One function over many scenes: in this process, on all its computer's cores, or on a Dask cluster."""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from mocap.errors import OUT_OF_MEMORY, InputError
from mocap.util.cores import allowed, cores
from mocap.util.extras import need

Job = TypeVar("Job")
Result = TypeVar("Result")

_CONNECT_S = 15
_DIED = "the process that worked on it died, most likely for lack of memory. Give fewer --jobs, or split it."


@dataclass(frozen=True)
class Workers:
    """`jobs` scenes at once, by default one a core; or the workers of a Dask `scheduler`, which share our files."""

    jobs: int | None = None
    scheduler: str | None = None

    def path(self, path: Path) -> Path:
        """As the workers can open it."""
        return path.absolute() if self.scheduler else path

    def in_process(self, count: int) -> bool:
        """Whether so many jobs are done here, one by one."""
        return not self.scheduler and min(count, self.jobs or cores()) <= 1

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result | InputError]:
        """In order, each job's result or what was wrong with it. No job's failure stops another."""
        if self.in_process(len(jobs)):
            attempt = _catching_input_errors if len(jobs) == 1 else _catching_all_errors
            yield from (attempt(work, job, None) for job in jobs)
            return
        count = min(len(jobs), self.jobs or cores())
        threads = 1 if self.scheduler else max(cores() // max(count, 1), 1)
        futures: dict[int, Future[Result | InputError]] = {}
        with ExitStack() as pools:
            for index, job in enumerate(jobs):
                if index not in futures:
                    pools.close()
                    pool, died = pools.enter_context(_cluster(self.scheduler) if self.scheduler else _processes(count))
                    due = (each for each in range(index, len(jobs)) if each not in futures)
                    futures |= {each: pool.submit(_catching_all_errors, work, jobs[each], threads) for each in due}
                try:
                    yield futures[index].result()
                except died:
                    if self.scheduler:  # It has tried other workers already.
                        yield InputError(_DIED)
                        continue
                    # One death breaks the whole pool, and does not tell whose it was.
                    futures = {key: each for key, each in futures.items() if not each.exception()}
                    yield _retry_alone(work, job)


IN_PROCESS = Workers(1)


def _catching_input_errors(work: Callable[[Job], Result], job: Job, threads: int | None) -> Result | InputError:
    before = allowed.set(threads or allowed.get())
    try:
        return work(job)
    except (InputError, OSError) as error:  # Anew, so that its traceback holds no scene in memory.
        return (type(error) if isinstance(error, InputError) else InputError)(str(error))
    except MemoryError:
        return InputError(OUT_OF_MEMORY)
    finally:
        allowed.reset(before)


def _catching_all_errors(work: Callable[[Job], Result], job: Job, threads: int | None) -> Result | InputError:
    """Among many jobs, not even a bug in mocap stops the others."""
    try:
        return _catching_input_errors(work, job, threads)
    except Exception as error:
        return InputError(f"mocap itself failed ({error!r}). Run this scene alone to see where.")


def _retry_alone(work: Callable[[Job], Result], job: Job) -> Result | InputError:
    with _processes(1) as (pool, died):
        try:
            return pool.submit(_catching_all_errors, work, job, None).result()
        except died:
            return InputError(_DIED)


@contextmanager
def _processes(count: int) -> Iterator[tuple[Executor, type[Exception]]]:
    """A process pool, and the error it raises when a worker dies. Forked workers inherit the imports."""
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(count, context, _start_worker) as pool:
        try:
            yield pool, BrokenExecutor
        except BaseException:
            for child in set(multiprocessing.active_children()) - others:
                child.terminate()
            raise


def _start_worker() -> None:
    """Ctrl-C is left to the parent, which ends its children. Its progress bar may hold the old stream's lock."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stderr = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, type[Exception]]]:
    distributed = need("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error}). Start it with `dask scheduler`.") from None
    with client:
        try:
            client.wait_for_workers(1, _CONNECT_S)
            yield client.get_executor(pure=False), distributed.KilledWorker
        except TimeoutError:
            raise InputError(f"the scheduler at {address} has no worker. Start one: dask worker {address}") from None
        except CancelledError:
            raise InputError(
                f"the scheduler at {address} was lost. Run this again: finished scenes are kept."
            ) from None
