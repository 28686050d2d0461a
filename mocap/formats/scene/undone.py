"""A hidden record of what a corrections.toml held, to recognise the repairs that the user has since removed."""

from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from mocap.util.files import write_json

Held = Mapping[str, list[str]]  # By camera, the keys of its repairs.


def list_path(corrections: Path) -> Path:
    return corrections.with_name(f".{corrections.name}.stored")


def undone(corrections: Path, held: Held) -> dict[str, list[str]]:
    """The cameras for which the file once held more than it does now, and what it held."""
    return {name: keys for name, keys in _listed(corrections).items() if set(keys) - set(held.get(name, ()))}


def remember(corrections: Path, held: Held, still_undone: Held, forgiven: Collection[str] = ()) -> None:
    listed = {**held, **{name: keys for name, keys in still_undone.items() if name not in forgiven}}
    if listed != _listed(corrections):
        write_json(list_path(corrections), listed, follow_link=False)


def _listed(corrections: Path) -> dict[str, list[str]]:
    try:
        return msgspec.json.decode(list_path(corrections).read_bytes(), type=dict[str, list[str]])
    except (OSError, msgspec.DecodeError):
        return {}
