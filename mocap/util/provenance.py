"""The one record of what a result was made from, by which it is known as up to date, and as ours.

Each result has its record in the hidden folder `.provenance` beside it. Files count by their content, never by their
dates, so a copied scene is still up to date.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from mocap import __version__
from mocap.errors import InputError, warn
from mocap.util.digests import digest, digest_of_value, plain
from mocap.util.files import has_content, keeping_old, replacing, visible_entries

FOLDER = ".provenance"
VERSION = 1


class Provenance(msgspec.Struct, frozen=True):
    """inputs: each one's digest, by its path from the result's folder. It is empty for one that could have been there.

    output: the result's own digest, as it was written. report: what was told of it, to be told again.
    """

    inputs: dict[str, str] = {}
    settings: dict[str, Any] = {}
    release: str = __version__
    output: str = ""
    report: Any = None
    version: int = VERSION

    @classmethod
    def of(cls, result: Path, inputs: Iterable[Path] = (), **settings: object) -> "Provenance":
        """For a result that is made now."""
        return cls.of_digests(result, {each: digest(each) for each in inputs}, **settings)

    @classmethod
    def of_digests(cls, result: Path, digests: Mapping[Path, str], **settings: object) -> "Provenance":
        inputs = {relative(path, result): each for path, each in digests.items()}
        return cls(dict(sorted(inputs.items())), plain(settings))

    @property
    def key(self) -> str:
        """Equal for results that are made alike."""
        return digest_of_value([self.inputs, self.settings, self.release])

    def changed_inputs(self, result: Path) -> list[Path]:
        """Data may be archived once it is used, and a result moved away. So what is gone has not changed, unless it
        is a file of settings that was removed from among the other inputs.
        """
        then = {located_from(name, result): each for name, each in self.inputs.items()}
        now = {path: digest(path) for path in then}
        folders_left = {path.parent for path, each in now.items() if each}
        return [
            path
            for path, each in now.items()
            if each != then[path] and (each or (path.suffix == ".toml" and path.parent in folders_left))
        ]


def relative(path: Path, result: Path) -> str:
    with suppress(ValueError):  # On another drive.
        return Path(os.path.relpath(path, result.parent)).as_posix()
    return path.absolute().as_posix()


def located_from(name: str, result: Path) -> Path:
    """The inverse of `relative`. Above a linked folder, that is beside the link or else beside its target."""
    paths = [Path(os.path.normpath(folder / name)) for folder in (result.parent, result.parent.resolve())]
    return next(filter(Path.exists, paths), paths[0])


def record_path(result: Path) -> Path:
    return result.parent / FOLDER / f"{result.name}.json"


def read_record(result: Path) -> Provenance | None:
    """None for another program's file. A record that cannot be read counts as none."""
    with suppress(OSError, ValueError, RecursionError, msgspec.ValidationError):
        record = msgspec.convert(json.loads(record_path(result).read_bytes()), Provenance)
        return record if record.version == VERSION else None
    return None


def through_link(result: Path) -> Path:
    """A link to a result has no record of its own, unless the result was written through it."""
    return result.resolve() if result.is_symlink() and not record_path(result).exists() else result


def records_in(folder: Path) -> dict[Path, Provenance]:
    results = (folder / each.name.removesuffix(".json") for each in visible_entries(folder / FOLDER))
    return {result: record for result in results if (record := read_record(result))}


def write_record(result: Path, provenance: Provenance, report: object = None) -> None:
    record = msgspec.structs.replace(provenance, output=digest(result), report=plain(report))
    with replacing(record_path(result), follow_link=False) as temporary:
        # Unlike msgspec, the standard library keeps NaN, and names that are not UTF-8.
        temporary.write_text(json.dumps(msgspec.structs.asdict(record), indent=1), "ascii")


def is_ours(result: Path) -> bool:
    """Whether mocap wrote it, and nobody has changed it since."""
    record = read_record(result)
    return bool(record and record.output and record.output == digest(result))


def up_to_date(result: Path, wanted: Provenance) -> Provenance | None:
    """Its record, if the result is there and was made as `wanted`. The user may have edited it since."""
    record = read_record(result)
    if record and record.key == wanted.key and (not record.output or has_content(result)):
        return record
    return None


def require_current(result: Path, remedy: str, *, refuse: bool = True) -> list[str]:
    """Refuse a result whose inputs have changed. One that the user has edited is theirs, and gets a warning instead."""
    result = through_link(result)
    record = read_record(result)
    if not record or not result.exists() or not (changed := record.changed_inputs(result)):
        return []
    message = f"{result}: is out of date, as {', '.join(map(str, changed))} changed after it was made. {remedy}"
    if refuse and is_ours(result):
        raise InputError(f"{message} To use it as it is, copy it to another name.")
    return [message]


@contextmanager
def keeping_others(result: Path) -> Iterator[None]:
    """If the block replaces a file that is not ours, that is kept as .bak, with a warning."""
    if not result.is_file() or is_ours(result):
        yield
        return
    with keeping_old(result) as backups:
        yield
    for backup in backups:
        warn(f"{result} was edited, or has no record of being mocap's own, so it is kept as {backup.name}.")


@contextmanager
def recording_result(result: Path, provenance: Provenance | None = None) -> Iterator[None]:
    """Around the writing of a result."""
    with keeping_others(result):
        yield
    write_record(result, provenance or Provenance())


def remove_result(result: Path) -> None:
    result.unlink(missing_ok=True)
    record_path(result).unlink(missing_ok=True)
