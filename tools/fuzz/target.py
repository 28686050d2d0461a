"""What is fuzzed: a sound sample, and its reader."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Target(NamedTuple):
    """`write` fills an empty folder and returns the file to mutate. `read` gets that file, and may raise InputError."""

    write: Callable[[Path], Path]
    read: Callable[[Path], object]


def text_file(name: str, text: str) -> Callable[[Path], Path]:
    def write(folder: Path) -> Path:
        (folder / name).write_text(text, "utf-8")
        return folder / name

    return write
