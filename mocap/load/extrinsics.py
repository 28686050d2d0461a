"""Detects extrinsics in another convention than OpenCV's, by trying each. They are reported, never repaired."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mocap.errors import InputError
from mocap.model.camera import Camera, Rig
from mocap.model.detections import Chunk
from mocap.model.scene import Scene
from mocap.triangulate.size import ATTESTED, share_behind, subject_size
from mocap.util.arrays import spread

_SAMPLED_FRAMES = 10
_DECISIVE = 0.3  # A gain in support, the share of detections whose rays meet another's.
_AS_GOOD = 0.9  # Of the best convention's support.
_SOUND = 0.8  # With more support, the rays that meet behind are those of cameras that watch different areas.
_FLIP_YZ = np.diag([1.0, -1.0, -1.0])  # From OpenGL's camera axes to OpenCV's.
_BEHIND = "people come out behind the cameras"
_WANTED = "x_camera = R x_world + t, with x right, y down and z forward"

# From a file's rotation and translation to camera_from_world.
_CONVENTIONS: dict[str, Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
    "a mirrored world": lambda r, t: (r, -t),
    "inverted extrinsics (world_from_camera)": lambda r, t: (r.T, -r.T @ t),
    "camera positions in place of translations": lambda r, t: (r, -r @ t),
    "transposed rotations": lambda r, t: (r.T, t),
    "OpenGL's camera axes": lambda r, t: (_FLIP_YZ @ r, _FLIP_YZ @ t),
    "inverted extrinsics with OpenGL's camera axes": lambda r, t: (_FLIP_YZ @ r.T, -_FLIP_YZ @ r.T @ t),
}


def shared_sample(scene: Scene) -> Chunk:
    """A few frames in which several cameras see somebody."""
    shared = scene.shared_instants
    return scene.chunk(shared[spread(len(shared), _SAMPLED_FRAMES)])


def require_convention(scene: Scene) -> None:
    """For a scene whose cameras disagree: raises if they clearly agree when their poses are read another way."""
    sample = shared_sample(scene)
    support = subject_size(scene.rig, scene.skeleton, sample)[1]
    supports = {
        name: subject_size(Rig(tuple(_converted(camera, name) for camera in scene.rig)), scene.skeleton, sample)[1]
        for name in _CONVENTIONS
    }
    least = max(ATTESTED, support + _DECISIVE, _AS_GOOD * max(supports.values()))
    if fitting := [name for name, each in supports.items() if each > least]:
        raise InputError(
            f"{_BEHIND if _mostly_behind(scene, sample) else 'the cameras disagree'}. The keypoints would fit if the "
            f"calibration had {' or '.join(fitting)}. Convert it to {_WANTED}, or calibrate again. "
            f"{_if_right(scene)}"
        )


def require_plausible_extrinsics(scene: Scene) -> None:
    """For a scene that is about to be refused: raises if the cause is a convention, or failed cheirality."""
    require_convention(scene)
    sample = shared_sample(scene)
    if _mostly_behind(scene, sample) and subject_size(scene.rig, scene.skeleton, sample)[1] < _SOUND:
        raise InputError(
            f"{_BEHIND}. The calibration may be mirrored or inverted: it must have {_WANTED}. Calibrate again, as "
            f"with `mocap calibrate --people`. {_if_right(scene)}"
        )


def _if_right(scene: Scene) -> str:
    remedy = "see that each file bears its camera's name" if scene.checked else "run `mocap check` on the scene"
    return f"If it is right, {remedy}: swapped files can look the same."


def _mostly_behind(scene: Scene, sample: Chunk) -> bool:
    return share_behind(scene.rig, scene.skeleton, sample) > 0.5


def _converted(camera: Camera, convention: str) -> Camera:
    rotation, translation_m = _CONVENTIONS[convention](camera.rotation, camera.translation_m)
    return replace(camera, rotation=rotation, translation_m=translation_m)
