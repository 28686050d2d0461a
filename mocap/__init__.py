"""3D human-pose ground truth from a few cheap cameras."""

from typing import TYPE_CHECKING

from mocap.lazy import lazily

__version__ = "0.1.0"

if TYPE_CHECKING:
    from mocap.calib.board.pattern import Board as Board
    from mocap.calibrate import calibrate_board as calibrate_board
    from mocap.calibrate import calibrate_lenses as calibrate_lenses
    from mocap.calibrate import calibrate_targets as calibrate_targets
    from mocap.camera import Camera as Camera
    from mocap.camera import Rig as Rig
    from mocap.capture.record import record as record
    from mocap.check.diagnosis import check_scene as check_scene
    from mocap.detect.scene import detect_scene as detect_scene
    from mocap.detections import Detections as Detections
    from mocap.errors import InputError as InputError
    from mocap.evaluate.metrics import score_poses as score_poses
    from mocap.export.files import export_poses as export_poses
    from mocap.formats.calibration import load_rig as load_rig
    from mocap.formats.calibration_toml import save_rig as save_rig
    from mocap.formats.poses3d import load_poses as load_poses
    from mocap.formats.poses3d import save_poses as save_poses
    from mocap.formats.skeleton_toml import load_skeleton as load_skeleton
    from mocap.lens import Lens as Lens
    from mocap.people_rig import calibrate_people as calibrate_people
    from mocap.pipeline import Reconstruction as Reconstruction
    from mocap.pipeline import reconstruct as reconstruct
    from mocap.poses import Poses as Poses
    from mocap.recording import Scene as Scene
    from mocap.scene import load_scene as load_scene
    from mocap.skeleton import Skeleton as Skeleton
    from mocap.tracker import Tracker as Tracker
    from mocap.triangulate.points import triangulate_points as triangulate_points

# Names are imported on first use, so that `mocap --help` does not wait for NumPy and Numba.
_HOMES = {
    "Board": "calib.board.pattern",
    "Camera": "camera",
    "calibrate_board": "calibrate",
    "calibrate_lenses": "calibrate",
    "calibrate_people": "people_rig",
    "calibrate_targets": "calibrate",
    "check_scene": "check.diagnosis",
    "detect_scene": "detect.scene",
    "Detections": "detections",
    "export_poses": "export.files",
    "InputError": "errors",
    "Lens": "lens",
    "Poses": "poses",
    "Reconstruction": "pipeline",
    "Rig": "camera",
    "Scene": "recording",
    "Skeleton": "skeleton",
    "Tracker": "tracker",
    "load_poses": "formats.poses3d",
    "load_rig": "formats.calibration",
    "load_scene": "scene",
    "load_skeleton": "formats.skeleton_toml",
    "reconstruct": "pipeline",
    "record": "capture.record",
    "save_poses": "formats.poses3d",
    "save_rig": "formats.calibration_toml",
    "score_poses": "evaluate.metrics",
    "triangulate_points": "triangulate.points",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazily(globals(), _HOMES)
