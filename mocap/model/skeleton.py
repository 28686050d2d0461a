"""Which joints a detector reports, in which order, and the bones between them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mocap.errors import InputError

MAX_JOINTS = 1000


def joint_name(text: str) -> str:
    """Our spelling of a joint: "RWrist", "r_wrist" and "Right wrist" all give "right_wrist"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[LR])(?=[A-Z][a-z])", "_", unicodedata.normalize("NFKC", text).strip())
    name = re.sub(r"[\W_]+", "_", words).strip("_").lower()
    return re.sub(r"^[lr]_", lambda side: "left_" if side[0] == "l_" else "right_", name)


@dataclass(frozen=True)
class Skeleton:
    """Joints in the detector's order. People are told apart by the first `body_joints` (0: all)."""

    name: str
    joints: tuple[str, ...]
    bones: tuple[tuple[str, str], ...] = ()
    body_joints: int = 0

    def __post_init__(self) -> None:
        joints = tuple(map(joint_name, self.joints))
        bones = tuple((joint_name(a), joint_name(b)) for a, b in self.bones)
        if not 0 < len(joints) <= MAX_JOINTS or "" in joints:
            raise InputError(f"a skeleton needs 1 to {MAX_JOINTS} joints, each with a name.")
        if twice := [joint for joint in joints if joints.count(joint) > 1]:
            raise InputError(f"two joints are named {twice[0]!r}. Give each its own name.")
        if unknown := [joint for bone in bones for joint in bone if joint not in joints]:
            raise InputError(f"a bone ends at {unknown[0]!r}, which is no joint. Add it to the joints.")
        if not 0 <= self.body_joints <= len(joints):
            raise InputError(f"body_joints must lie between 1 and the number of joints, {len(joints)}.")
        object.__setattr__(self, "joints", joints)
        object.__setattr__(self, "bones", bones)
        object.__setattr__(self, "body_joints", self.body_joints or len(joints))

    def __len__(self) -> int:
        return len(self.joints)

    def __repr__(self) -> str:
        return f"<Skeleton {self.name!r}: {len(self)} joints, {len(self.bones)} bones>"

    def index(self, joints: Iterable[str]) -> np.ndarray:
        """Of joints in any spelling that `joint_name` knows."""
        names = [joint if joint in self.joints else joint_name(joint) for joint in joints]
        if unknown := [name for name in names if name not in self.joints]:
            raise InputError(f"skeleton {self.name} has no joint {unknown[0]!r}. Choose from {', '.join(self.joints)}.")
        return np.array([self.joints.index(name) for name in names], np.int64)

    def pairs(self, bones: Iterable[tuple[str, str]]) -> np.ndarray:
        """(bone, 2): the joint indices of those of `bones` whose ends this skeleton has."""
        known = [self.index(bone) for bone in bones if set(bone) <= set(self.joints)]
        return np.array(known, np.int64).reshape(-1, 2)

    @cached_property
    def bone_pairs(self) -> np.ndarray:
        return self.pairs(self.bones)

    @property
    def body(self) -> "Skeleton":
        """The first `body_joints` alone, without bones."""
        return Skeleton(self.name, self.joints[: self.body_joints])

    @cached_property
    def mirrored(self) -> np.ndarray:
        """For each joint, the index of its counterpart on the other side, or its own."""
        other = {"left": "right", "right": "left"}
        swapped = [re.sub("^(left|right)", lambda side: other[side[0]], joint) for joint in self.joints]
        return self.index(new if new in self.joints else old for old, new in zip(self.joints, swapped, strict=True))
