"""Damage to a file: as disks and transfers do it, as people do it, and as other programs' values do."""

import re
from pathlib import Path
from random import Random

import h5py
import numpy as np

_TOKEN = re.compile(rb'-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|"[^"\n]{0,40}"|[A-Za-z_]\w*')
_VALUES = (
    *(b"0", b"-1", b"1", b"2", b"0.5", b"-0.0", b"1e-320", b"1e30", b"1e308", b"-1e308", b"1e999"),
    *(b"255", b"65536", b"2147483648", b"9223372036854775807", b"-9223372036854775808", b"9" * 30, b"9" * 5000),
    *(b"nan", b"NaN", b".nan", b"inf", b"-Infinity", b"null", b"true", b"", b"[]", b"{}", b"[[1]]", b"1,5"),
    *(b'""', b'"x"', b'"../x"', b'"\\u0000"', b'"\\ud800"', b"2020-02-30", "é²٣".encode(), b"\xff", b"\0", b"[" * 2000),
)
_WORDS = (0, 1, 0x7F, 0x80, 0xFF, 0x7FFF, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
_ARRAYS = (0, "x", np.zeros(0), np.zeros((1, 1)), np.array([b"\xff"]), h5py.Empty("f"))
_HEADER_BYTES = 256  # Half of all damage to bytes falls here, where formats keep their sizes.
_HDF5_MAGIC = b"\x89HDF"


def mutate(path: Path, rng: Random) -> None:
    """Changes the file in one to four places."""
    data = path.read_bytes()
    if data.startswith(_HDF5_MAGIC) and rng.random() < 0.5:
        _change_hdf5(path, rng)
        return
    kinds = [_flip, _set_word, _cut_off, _remove, _repeat]
    if b"\0" not in data:
        kinds += [_change_line, _change_line, *[_change_token] * 8]
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        data = rng.choice(kinds)(data, rng) if data else data
    path.write_bytes(data)


def _place(data: bytes, rng: Random) -> int:
    return rng.randrange(min(len(data), rng.choice((_HEADER_BYTES, len(data)))))


def _flip(data: bytes, rng: Random) -> bytes:
    at = _place(data, rng)
    return data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]


def _set_word(data: bytes, rng: Random) -> bytes:
    at, size = _place(data, rng), rng.choice((1, 2, 4))
    word = (rng.choice(_WORDS) % 256**size).to_bytes(size, rng.choice(("little", "big")))
    return data[:at] + word + data[at + size :]


def _cut_off(data: bytes, rng: Random) -> bytes:
    return data[: rng.choice((0, _place(data, rng), _place(data, rng), _place(data, rng)))]


def _remove(data: bytes, rng: Random) -> bytes:
    at = _place(data, rng)
    return data[:at] + data[at + rng.choice((1, 4, 64)) :]


def _repeat(data: bytes, rng: Random) -> bytes:
    at, source = _place(data, rng), _place(data, rng)
    return data[:at] + data[source : source + rng.choice((1, 4, 64))] + data[at:]


def _change_line(data: bytes, rng: Random) -> bytes:
    """Removes a line, repeats it or moves it."""
    lines = data.splitlines(keepends=True)
    line = lines.pop(rng.randrange(len(lines)))
    for _ in range(rng.randrange(3)):
        lines.insert(rng.randint(0, len(lines)), line)
    return b"".join(lines)


def _change_token(data: bytes, rng: Random) -> bytes:
    """Gives a number, word or string an extreme value, or another one's: in one place, or wherever it stands."""
    if not (tokens := list(_TOKEN.finditer(data))):
        return data
    token = rng.choice(tokens)
    value = rng.choice(_VALUES) if rng.random() < 0.8 else rng.choice(tokens)[0]
    if rng.random() < 0.1:
        return _TOKEN.sub(lambda each: value if each[0] == token[0] else each[0], data)
    return data[: token.start()] + value + data[token.end() :]


def _change_hdf5(path: Path, rng: Random) -> None:
    """A sound file, with a dataset or an attribute gone, or of another shape, type or value."""
    with h5py.File(path, "r+") as file:
        holder, name = rng.choice([(each, name) for each in (file, file.attrs) for name in each])
        old = np.asarray(holder[name])
        del holder[name]
        changed = [None, old.ravel()[:1], old[None], old.T, old[:-1] if old.ndim else old]
        if old.dtype.kind in "iuf":
            changed += [old.astype("S8"), -old.astype(float), np.full(old.shape, np.nan), np.full(old.shape, 2**62)]
        new = rng.choice([*changed, *_ARRAYS])
        if new is not None:
            holder[name] = new.astype("S") if isinstance(new, np.ndarray) and new.dtype.kind == "U" else new
