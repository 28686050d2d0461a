"""BVH, as Blender reads it by default: metres, y up, and rotations about Z, X and Y in degrees."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mocap.export.armature import Bone
from mocap.formats.tables import numbers_as_text
from mocap.model.upright import Y_UP
from mocap.util.files import replacing

_TIP_M = 0.02  # Importers want a last bone of some length.


def write_bvh(path: Path, bones: list[Bone], path_m: np.ndarray, fps: float) -> None:
    """For an armature with z up, whose root follows `path_m` (3, frame) without a gap."""
    ordered: list[Bone] = []
    lines = [
        "HIERARCHY",
        *_hierarchy(bones[0], bones, ordered),
        "MOTION",
        f"Frames: {path_m.shape[1]}",
        f"Frame Time: {1 / fps:.9f}\n",
    ]
    still = np.zeros_like(path_m)
    angles_deg = [still if bone.rotations is None else _angles_deg(bone.rotations[Y_UP][:, Y_UP]) for bone in ordered]
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write("\n".join(lines).encode())
        file.writelines(numbers_as_text([np.concatenate([path_m[Y_UP].round(5), *angles_deg]).T], " "))


def _hierarchy(bone: Bone, bones: list[Bone], ordered: list[Bone]) -> Iterator[str]:
    """Its lines and those of all below it. Channels come in this order too, which `ordered` gathers."""
    ordered.append(bone)
    inner = [
        _offset(bone.offset_m),
        f"CHANNELS {'3' if bone.parent else '6 Xposition Yposition Zposition'} Zrotation Xrotation Yrotation",
        *(line for child in bones if child.parent == bone.name for line in _hierarchy(child, bones, ordered)),
    ]
    if bone.rotations is None:
        inner += ["End Site", "{", f"\t{_offset(_TIP_M * bone.offset_m / (np.linalg.norm(bone.offset_m) + 1e-9))}", "}"]
    yield from (f"{'JOINT' if bone.parent else 'ROOT'} {bone.name}", "{", *(f"\t{line}" for line in inner), "}")


def _offset(offset_m: np.ndarray) -> str:
    return "OFFSET " + " ".join(f"{each:.6f}" for each in offset_m[Y_UP])


def _angles_deg(rotations: np.ndarray) -> np.ndarray:
    """Euler angles (3, frame) for R = Rz Rx Ry, unwrapped."""
    z = np.arctan2(-rotations[0, 1], rotations[1, 1])
    x = np.arctan2(rotations[2, 1], np.hypot(rotations[0, 1], rotations[1, 1]))
    # From what is left once z is undone, so that it holds in gimbal lock too.
    y = np.arctan2(*(np.cos(z) * rotations[0, column] + np.sin(z) * rotations[1, column] for column in (2, 0)))
    return np.degrees(np.unwrap([z, x, y])).round(3)
