"""Reading whole files with clear errors, and writing them atomically."""

import codecs
import errno
import hashlib
import io
import json
import os
import shutil
import stat
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from mocap.errors import InputError, WriteError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".m4v", ".webm")
READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)
MAX_BYTES = 4 << 30
_MAX_SETTINGS_BYTES = 16 << 20
_SAMPLED_BYTES = 1 << 18  # Hashed at each sampled place of a large file.
_OUT_OF_SPACE = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read."""
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"{path}: cannot be read ({reason}). Check the path, and that the file is whole.") from None
    except UnicodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it with the UTF-8 encoding.") from None
    except RecursionError:
        raise InputError(f"{path}: is nested too deeply for this format. Check that it is the right file.") from None
    except (InputError, msgspec.ValidationError, OverflowError) as error:
        remedy = "" if isinstance(error, InputError) else ". Correct that value, or check that it is the right file."
        raise InputError(f"{path}: {error}{remedy}") from None


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    if path.stat().st_size > limit:
        raise InputError(f"is larger than the limit of {limit >> 20} MB. Check the file, or split the recording.")
    return path.read_bytes().removeprefix(codecs.BOM_UTF8)


def decode_json(data: bytes, decoder: "msgspec.json.Decoder[T]") -> T:
    """Decode JSON as Python programs write it, with NaN for missing numbers."""
    try:
        try:
            return decoder.decode(data)
        except msgspec.DecodeError:
            return decoder.decode(data.removeprefix(codecs.BOM_UTF8).replace(b"NaN", b"null"))
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError as error:
        if "truncated" in str(error):
            raise InputError(
                f"the JSON is cut off after {len(data)} bytes. Copy the file again, or rerun the program that wrote it."
            ) from None
        raise InputError(f"{error}. It must be JSON in UTF-8: mend that place, or write the file again.") from None


def encode_json(value: object, indent: int) -> bytes:
    """NaN is written as null. The bytes of a name that are not UTF-8 are escaped so that Python can open it again."""
    try:
        return msgspec.json.format(msgspec.json.encode(value, enc_hook=str), indent=indent)
    except UnicodeEncodeError:
        plain = json.loads(json.dumps(msgspec.to_builtins(value, enc_hook=str)), parse_constant=lambda _: None)
        return json.dumps(plain, indent=indent).encode()


def read_toml(path: Path) -> dict[str, Any]:
    text = read_bytes(path, _MAX_SETTINGS_BYTES).decode()
    try:
        return tomllib.loads(text)
    except ValueError as error:  # Also for a number of thousands of digits.
        raise InputError(f"is not valid TOML: {error}. Correct that place.") from None


def write_toml(path: Path, table: Mapping[str, Any], *, follow_link: bool = True) -> None:
    import tomlkit  # Takes 12 ms, and most commands write no TOML.

    with replacing(path, follow_link=follow_link) as temporary:
        temporary.write_text(tomlkit.dumps(table), "utf-8")


def read_versioned_toml(path: Path, newest: int) -> dict[str, Any]:
    """One of our own formats. Users edit these, so top-level keys are case-insensitive."""
    table = lower_keys(read_toml(path))
    check_version(table.get("version", newest), newest)
    return table


def lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def check_version(found: object, newest: int) -> None:
    if not str(found).isdecimal():
        raise InputError(f"its version is {found!r}. Give a whole number; this release writes {newest}.")
    if int(str(found)) > newest:
        raise InputError(f"has format version {found}, and this release reads up to {newest}. Upgrade mocap.")


def visible_entries(folder: Path) -> list[Path]:
    """What a folder holds, less hidden files; nothing if there is no such folder."""
    return sorted(path for path in folder.iterdir() if path.name[0] != ".") if folder.is_dir() else []


def as_text(name: object) -> str:
    """A path or a file's name as text that can be stored. Bytes that are not UTF-8 become escapes, such as \\xe9."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


def fingerprint(path: Path) -> str:
    """A BLAKE2 hash of the content, independent of name and date. A large file is sampled at 64 places."""
    digest = hashlib.blake2b(digest_size=12)
    for each in filter(Path.is_file, visible_entries(path)) if path.is_dir() else [path]:
        size = each.stat().st_size
        digest.update(b"%d " % size)
        with each.open("rb") as file:
            for first in range(0, size, max(size // 64, _SAMPLED_BYTES)):
                file.seek(first)
                digest.update(file.read(_SAMPLED_BYTES))
    return digest.hexdigest()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def free_bytes(folder: Path) -> int:
    """On the disk of a folder that may not be there yet."""
    return shutil.disk_usage(next(filter(Path.exists, [folder, *folder.resolve().parents]))).free


def check_picture_suffix(path: Path, suffixes: Sequence[str] = (".png", ".pdf", ".svg")) -> None:
    if path.suffix.lower() not in suffixes:
        listed = (" or " if len(suffixes) == 2 else ", ").join(suffixes)
        raise InputError(f"{path}: the suffix picks the picture's format. Use {listed}.")


def refuse_overwrite(path: Path, inputs: Iterable[Path]) -> None:
    for source in inputs:
        if path.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{path}: this would write over the input {source}. Choose another --output.")


def backup_path(path: Path) -> Path:
    return next(each for n in count(1) if not (each := path.with_name(f"{path.name}.bak{n if n > 1 else ''}")).exists())


@contextmanager
def keeping_old(path: Path) -> Iterator[list[Path]]:
    """If the block changes a file, its old content is kept as .bak, .bak2 and so on, and named in the list."""
    old = path.read_bytes() if path.is_file() else None
    kept: list[Path] = []
    backup = backup_path(path)
    if old is not None:
        with replacing(backup) as temporary:
            temporary.write_bytes(old)
            _copy_permissions(path, temporary)
    try:
        yield kept
    finally:
        if old is not None and path.read_bytes() == old:
            backup.unlink()
        elif old is not None:
            kept.append(backup)


@contextmanager
def writing_to(path: Path | str, remedy: str = "Choose another --output.") -> Iterator[None]:
    """Name the file in whatever goes wrong while it is written."""
    try:
        yield
    except OSError as error:
        remedy = f"Free some space, or {remedy[0].lower()}{remedy[1:]}" if error.errno in _OUT_OF_SPACE else remedy
        raise WriteError(f"{path}: cannot be written ({error.strerror or error}). {remedy}") from None


@contextmanager
def replacing(path: Path, *, follow_link: bool = True) -> Iterator[Path]:
    """Atomic write: a temporary path that becomes `path`, with its permissions, unless the block raises.

    A symbolic link is written through. The link itself is replaced if it leads to something read-only, as into a
    data store's cache, or without `follow_link`, which is for files that 0.1.0's `run --output` linked to inputs.
    """
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        target = Path(os.path.realpath(path)) if follow_link and not is_read_only(path) else path
        temporary = target.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
        temporary.touch()
        try:
            yield temporary
            if target.is_file() and not target.is_symlink():
                _copy_permissions(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def is_read_only(path: Path) -> bool:
    """Whether something is there that is protected, or no ordinary file."""
    return path.exists() and not (path.is_file() and path.stat().st_mode & stat.S_IWUSR)


def _copy_permissions(source: Path, path: Path) -> None:
    """As far as the file system has any, and this user may set them."""
    if os.name == "posix":
        with suppress(OSError):
            os.chown(path, -1, source.stat().st_gid)
            os.chown(path, source.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copymode(source, path)


def write_json(path: Path, value: object, *, follow_link: bool = True) -> None:
    """For small records that must outlast a power cut."""
    with replacing(path, follow_link=follow_link) as temporary, temporary.open("wb") as file:
        file.write(encode_json(value, indent=1))
        file.flush()
        os.fsync(file.fileno())


def save_figure(figure: "Figure", path: Path, **options: Any) -> None:
    """Drawn in memory first, since Matplotlib's PDF writer buries a failed write under errors of its own."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format=path.suffix[1:].lower(), **options)
    with replacing(path) as temporary:
        temporary.write_bytes(drawn.getbuffer())


def sync_folder(folder: Path) -> None:
    """fsync of the directory, which makes a rename in it durable. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
