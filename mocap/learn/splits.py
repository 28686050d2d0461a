"""Which takes are trained on, which guide choices, and which are held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from mocap.errors import InputError
from mocap.util.files import as_text

Split = Literal["train", "validate", "test"]
SPLITS: tuple[Split, ...] = ("train", "validate", "test")

_TAIL = 0.12  # The share of each take that validates by default; chosen.
_GUARD_S = 1.0  # Left out before a tail, so that neighbouring poses do not leak into it; chosen.


@dataclass(frozen=True)
class Take:
    """Rows that follow each other in time. No clip reaches from one take into another."""

    scene: str
    subject: str
    first: int
    end: int
    split: Split = "train"

    def __len__(self) -> int:
        return self.end - self.first


def split_takes(
    takes: Sequence[Take], test: Sequence[str], validate: Sequence[str], period_s: float
) -> tuple[Take, ...]:
    """Names are of scenes or subjects. By default the last scene is the test, and each other take's end validates."""
    scenes = list(dict.fromkeys(take.scene for take in takes))
    validating = named_takes(takes, validate)
    free = [each for each in scenes if each not in {take.scene for take in validating}]
    last = free[-1:] if len(free) > 1 else []
    tested = named_takes(takes, test or (["test"] if "test" in scenes else last))
    if test and (both := tested & validating):
        raise InputError(f"{min(take.scene for take in both)} is named for both testing and validating. Choose one.")
    rest = [take for take in takes if take not in tested | validating]
    if not rest:
        raise InputError("nothing is left to train on. Hold out fewer scenes or subjects.")
    result = [replace(take, split="validate" if take in validating else "test") for take in tested | validating]
    for take in rest:
        tail = take.end - round(_TAIL * len(take))
        guard = min(round(_GUARD_S / period_s), len(take) // 10)
        parts = [replace(take, end=tail - guard, split="train"), replace(take, first=tail, split="validate")]
        result += [replace(take, split="train")] if validating else filter(len, parts)
    return tuple(sorted(result, key=lambda take: take.first))


def named_takes(takes: Sequence[Take], names: Sequence[str]) -> set[Take]:
    found: set[Take] = set()
    for name in names:
        own = {take for take in takes if _key(name.strip()) in map(_key, _names(take))}
        if not own or not name.strip():
            known = dict.fromkeys(filter(None, [*(take.scene for take in takes), *(take.subject for take in takes)]))
            raise InputError(f"there is no scene or subject {name!r}. Choose from {', '.join(known)}.")
        found |= own
    return found


def _key(name: str) -> str:
    return as_text(name).casefold()


def _names(take: Take) -> tuple[str, ...]:
    """Where environments are joined, a scene is named <environment>/<scene>."""
    return take.scene, take.subject, take.scene.partition("/")[0]
