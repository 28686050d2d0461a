from dataclasses import replace

import av
import numpy as np

import mocap
from mocap.simulate.detector import TYPICAL, simulate_detections
from mocap.simulate.motion import walking_people
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene
from mocap.util.rotations import matrix_from_rodrigues

UNBIASED = replace(TYPICAL, bias=0)  # So that errors are the method's own.


def simulated(cameras=5, people=3, seconds=5, faults=UNBIASED, skeleton="coco17", seed=20, **motion):
    radius_m = max(2, 0.8 * people**0.5)
    truth = walking_people(mocap.load_skeleton(skeleton), people, seconds, radius_m=radius_m, seed=seed, **motion)
    return simulate_scene(
        truth, ring_rig(cameras, radius_m + 2.5, seed=seed), motion.get("fps", 30), faults, seed
    ), truth


def turned(scene, degrees_by_camera):
    cameras = []
    for camera in scene.rig:
        turn = matrix_from_rodrigues(np.radians(degrees_by_camera.get(camera.name, [0, 0, 0])))
        cameras.append(replace(camera, rotation=turn @ camera.rotation, translation_m=turn @ camera.translation_m))
    return replace(scene, rig=mocap.Rig(cameras))


def score(scene, truth, method="online"):
    return mocap.score_poses(mocap.reconstruct(scene, method), truth)


def assert_same_poses(a, b, atol=0.0):
    np.testing.assert_array_equal(a.frame, b.frame)
    np.testing.assert_array_equal(a.person, b.person)
    np.testing.assert_allclose(a.points_m, b.points_m, rtol=0, atol=atol)


def write_video(path, size_px, fps=30, frames=3, times_ms=None):
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=1000 if times_ms else fps)
        stream.width, stream.height = size_px
        for pts in times_ms or range(frames):
            frame = av.VideoFrame.from_ndarray(np.zeros((size_px[1], size_px[0], 3), np.uint8))
            frame.pts = pts
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def delayed(truth, scene, name, frames, drift=0.0, seed=20):
    """A simulated scene, one of whose cameras shows everything later. `truth` has a row for all in every frame."""
    numbers, points_m = truth.dense()
    shown = numbers - frames - drift * numbers
    before = np.clip(np.floor(shown).astype(int), 0, len(numbers) - 2)
    points_m = points_m[before] + (points_m[before + 1] - points_m[before]) * (shown - before)[:, None, None, None]
    points_m[(shown < 0) | (shown > numbers[-1])] = np.nan
    late = replace(truth, points_m=points_m.reshape(truth.points_m.shape))
    return replace(
        scene, detections=scene.detections | simulate_detections(late, scene.rig.select([name]), UNBIASED, seed)
    )
