"""People fix the cameras' poses only up to a rigid motion of the world (gauge freedom).

On a symmetric rig, such a motion can carry every camera onto another's place. Another assignment of files to cameras
then fits as well, with the people turned about the room.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mocap.check.moves import turn_deg
from mocap.model.camera import Camera
from mocap.model.corrections import Correction, corrected
from mocap.model.scene import Scene

_SAME_PLACE = 0.1  # Of the rig's span. Chosen wide, since the fit to the people then decides.
_SAME_TURN_DEG = 10.0  # Between orientations that count as one.


def symmetric_assignments(base: Scene, corrections: dict[str, Correction]) -> Iterator[dict[str, Correction]]:
    """Other assignments of files to cameras that, without any move, give about the corrected relative poses."""
    rig = corrected(base, corrections).rigs[-1]
    first = rig.cameras[0]
    for image in base.whole_rig:
        rotation = image.rotation.T @ first.rotation
        shift_m = image.centre_m - rotation @ first.centre_m
        owners = {each.name: _camera_at(_transformed(each, rotation, shift_m), base) for each in rig}
        is_other = any(owner != (corrections[name].belongs_to or name) for name, owner in owners.items())
        if is_other and len(set(filter(None, owners.values()))) == len(rig):
            yield {
                name: replace(corrections[name], belongs_to=None if owner == name else owner, moves=())
                for name, owner in owners.items()
            }


def _transformed(camera: Camera, rotation: np.ndarray, shift_m: np.ndarray) -> Camera:
    camera_from_world = camera.rotation @ rotation.T
    centre_m = rotation @ camera.centre_m + shift_m
    return replace(camera, rotation=camera_from_world, translation_m=-camera_from_world @ centre_m)


def _camera_at(camera: Camera, scene: Scene) -> str | None:
    nearest = min(scene.whole_rig, key=lambda each: np.linalg.norm(each.centre_m - camera.centre_m))
    is_near = np.linalg.norm(nearest.centre_m - camera.centre_m) < _SAME_PLACE * scene.whole_rig.span_m
    return nearest.name if is_near and turn_deg(nearest, camera) < _SAME_TURN_DEG else None
