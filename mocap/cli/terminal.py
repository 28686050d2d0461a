"""Tables, JSON, progress and errors. Names from users' files are printed as they are, never as markup."""

import itertools
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from mocap.util.progress import Progress, unreported


def print_json(value: object) -> None:
    from mocap.util.files import encode_json

    print(encode_json(value, indent=2).decode())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column to the left and the others to the right, never wrapped, after an empty line."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print()
    for first, *others in cells:
        print("  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip())


def print_remarks(notes: Iterable[str], warnings: Iterable[str]) -> None:
    print("", *(f"Note: {each}" for each in notes), *(f"Warning: {each}" for each in warnings), sep="\n")


def print_written(paths: Iterable[object], backups: Iterable[object]) -> None:
    print(f"Wrote {' and '.join(map(str, paths))}" + "".join(f"; the earlier one is now {each}" for each in backups))


def number(value: float, style: str) -> str:
    return format(value, style) if math.isfinite(value) else "-"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def complain(error: Exception | str) -> None:
    say(f"Error: {error}")


@contextmanager
def progress(label: str) -> Iterator[Progress]:
    """A function of the work done and the total, which draws a bar on a terminal and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield unreported
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def ticking(label: str) -> Iterator[Callable[[], None]]:
    """As `progress`, for work of unknown length."""
    with progress(label) as show:
        steps = itertools.count()
        yield lambda: show(next(steps), None)
