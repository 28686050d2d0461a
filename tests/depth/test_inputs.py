import shutil

import cv2
import h5py
import numpy as np
import pytest

import mocap
from mocap import InputError
from mocap.depth import Hints
from mocap.depth.pinhole import Pinhole, Resampler
from mocap.depth.silhouette import repaired, silhouette
from mocap.depth.training.augmentation import synthetic_examples
from mocap.depth.training.baselines import surfaces_m
from mocap.depth.training.examples import LabelledSet, PersonPatches
from tests.depth.helpers import CAMERA, rendered_m, standing_m, write_depth_scene, write_itop

PINHOLE = Pinhole()


def examples_of(path, **hints):
    labelled = LabelledSet(path, Hints(**hints))
    return list(labelled.examples(labelled.takes))


def test_a_silhouette_leaves_out_floor_and_wall_and_stray_labels_move_onto_it():
    joints_m = CAMERA.from_world(standing_m(1))
    depth_mm, uvd = (1e3 * rendered_m(joints_m, PINHOLE.lens)).astype("u2"), PINHOLE.project(joints_m[0])
    person, truth = silhouette(depth_mm, uvd, PINHOLE), rendered_m(joints_m, PINHOLE.lens, room=False) > 0
    assert (person & truth).sum() / (person | truth).sum() > 0.95
    stray = uvd.copy()
    stray[0, 1] -= 30
    mended = repaired(stray, person, depth_mm, PINHOLE)
    assert (mended[1:] == uvd[1:]).all()
    assert mended[0, 1:] == pytest.approx([np.flatnonzero(person.any(1))[0], uvd[0, 2]], abs=1)
    depth_mm[: int(stray[0, 1]) + 3] = 1000  # Now the head may be behind something.
    assert (repaired(stray, person, depth_mm, PINHOLE) == stray).all()


def test_a_distorted_camera_is_resampled_to_the_same_points():
    lens = mocap.Lens((640, 576), np.array([[500, 0, 330], [0, 505, 280], [0, 0, 1]]), np.array([-0.2, 0.05, 0, 0]))
    point_m, depth = np.array([1.1, -0.9, 2.5]), np.zeros((576, 640), "u2")
    cv2.circle(depth, lens.project(point_m).round().astype(int).tolist(), 5, 2500, -1)
    v, u = np.nonzero((resampler := Resampler(lens))(depth))
    assert resampler.pinhole.unproject(np.array([u.mean(), v.mean(), 2.5])) == pytest.approx(point_m, abs=0.005)
    frame = np.arange(320 * 240, dtype="f4").reshape(240, 320)
    assert (Resampler(PINHOLE.lens)(frame) == frame).all()


def test_itop_s_people_validity_and_axes(tmp_path):
    joints_m, _ = write_itop(tmp_path, "test", [0, 1]), write_itop(tmp_path, "train", [4])
    takes = LabelledSet(tmp_path, Hints()).takes
    assert [(each.scene, each.subject, len(each)) for each in takes] == [
        ("test", "00", 5),
        ("test", "01", 5),
        ("train", "04", 5),
    ]
    assert examples_of(tmp_path)[5].joints_m[0] == pytest.approx(joints_m[7], abs=0.003)
    with h5py.File(tmp_path / "ITOP_side_test_labels.h5", "a") as file:
        del file["is_valid"]
    with pytest.raises(InputError, match=r"test_labels.h5: has no table 'is_valid'"):
        examples_of(tmp_path)


def test_utd_mhad_is_unmirrored_and_its_labels_lie_behind_the_surface(data):
    examples = examples_of(data / "depth/utd_mhad/Depth/a1_s1_t1_depth.mat")
    uvd = np.concatenate([each.uvd for each in examples])
    assert (uvd[:, 2, 0] < uvd[:, 3, 0]).all()  # Facing us, their right is on our left.
    assert 0.02 < np.nanmedian([each.uvd[..., 2] - surfaces_m(each, each.uvd) for each in examples]) < 0.12
    assert np.mean([(each.uvd != each.repaired_uvd).any(-1) for each in examples]) < 0.05


def test_composited_people_keep_their_labels_on_their_bodies(depth_lab):
    behind_m, facing = [], []
    for each in synthetic_examples(PersonPatches.of(iter(examples_of(depth_lab / "one")), repair=True), 64):
        behind_m += list((each.uvd[..., 2] - surfaces_m(each, each.uvd)).ravel())
        facing += list(each.uvd[:, 10, 0] - each.uvd[:, 9, 0])
    assert np.mean(np.array(behind_m)[np.isfinite(behind_m)] > -0.05) > 0.97
    assert 0.04 < np.nanmedian(behind_m) < 0.15
    assert len(facing) > 64
    assert not (np.array(facing) < 0).any()


def test_frames_with_their_own_times_get_the_labels_of_those_times(tmp_path):
    people_m = standing_m(8)[:, None]
    scene = write_depth_scene(tmp_path / "lab/walk", people_m)
    for index in range(8):
        frame = scene / f"depth/kinect/{index}.png"
        frame.rename(frame.with_name(f"Depth_{100 + index}.PNG")) if index % 2 else frame.unlink()
    rows = "".join(f"{100 + index},{index / 30 + 0.004}\n" for index in range(8))
    (scene / "depth/kinect.timestamps.csv").write_text("frame,time_s\n" + rows)
    found_m = np.array([each.joints_m for each in examples_of(scene)])
    assert found_m == pytest.approx(CAMERA.from_world(people_m[1::2]), abs=1e-5)


@pytest.mark.parametrize(
    ("per_m", "message"), [(5000, "no depth camera"), (1, "no depth camera"), (2000, "do not lie")]
)
def test_a_wrong_unit_is_refused_and_a_stated_one_is_read(per_m, message, tmp_path):
    scene = write_depth_scene(tmp_path / "lab/walk", standing_m(3)[:, None], per_m)
    with pytest.raises(InputError, match=f"{message}.*--depth-unit"):
        examples_of(scene)
    if per_m > 1:
        assert len(examples_of(scene, unit_m=1 / per_m)) == 3


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda frame: cv2.imwrite(str(frame), np.ones((300, 400), "u1")), "1.png: is no depth frame"),
        (lambda frame: cv2.imwrite(str(frame), np.ones((30, 40), "u2")), "is 40x30, and its lens is for 400x300"),
        (lambda frame: frame.write_bytes(frame.read_bytes()[:200]), "1.png: is damaged"),
        (lambda frame: shutil.copy(frame, frame.with_name("colour_1.png")), "are both frame"),
        (lambda frame: (frame.parents[3] / "calibration.toml").unlink(), "no intrinsics"),
        (lambda frame: (frame.parents[2] / "poses3d.h5").unlink(), "has no labels"),
        (lambda frame: np.save(frame.with_name("7.npy"), np.array([{}])), "no array of numbers"),
    ],
)
def test_bad_frames_are_named(damage, message, tmp_path):
    scene = write_depth_scene(tmp_path / "lab/walk", standing_m(8)[:, None])
    (scene / "depth/kinect/7.png").unlink()
    damage(scene / "depth/kinect/1.png")
    with pytest.raises(InputError, match=message):
        examples_of(scene)


def test_everybody_in_a_crowded_frame_is_a_target(tmp_path):
    people_m = np.stack([standing_m(2, seed) + np.array([-1.2, 0.7 * seed - 1.4, 0]) for seed in range(5)], 1)
    patches = PersonPatches.of(iter(examples_of(write_depth_scene(tmp_path / "lab/walk", people_m))), repair=True)
    assert max(len(each.uvd) for each in synthetic_examples(patches, 16)) == 5
