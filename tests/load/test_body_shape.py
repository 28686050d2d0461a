"""A skeleton is guessed only where the keypoints bear it out."""

from pathlib import Path

import numpy as np
import pytest

import mocap
from mocap import InputError
from mocap.formats.poses2d.read import read_poses2d
from mocap.load.joints import settle_skeleton
from mocap.model.anatomy import rest_pose_m
from mocap.model.detections import Poses2D
from mocap.simulate.detector import DetectorFaults, simulate_detections
from mocap.simulate.rig import ring_rig
from mocap.util.rotations import matrix_from_rodrigues

HEAD = ("nose", "eye", "ear", "head_top")
PARTS = {
    "bust": (*HEAD, "neck", "shoulder"),
    "upper body": (*HEAD, "neck", "shoulder", "elbow", "wrist"),
    "legs": ("hip", "knee", "ankle", "toe", "heel"),
}


def filmed(body_m, unseen=False):
    """The detections of a rigid body (joint, 3) that turns on the spot. Unseen joints are guessed, with a low score."""
    rng, frames = np.random.default_rng(0), np.arange(40)
    points_m = (body_m - np.nanmean(body_m, 0)) @ matrix_from_rodrigues(frames[:, None] * [0, 0, 0.15]).mT + [0, 0, 1]
    skeleton = mocap.Skeleton("any", tuple(f"p{index}" for index in range(len(body_m))))
    truth = mocap.Poses.from_points(skeleton, frames, frames / 30, 0 * frames, points_m)
    found = simulate_detections(truth, ring_rig(3), DetectorFaults(noise=0.5))
    for detections in found.values():
        guessed = rng.uniform([400, 300, 0.05], [900, 700, 0.35], detections.keypoints.shape)
        detections.keypoints[:] = np.where(np.reshape(unseen, (-1, 1)), guessed, detections.keypoints)
    return found


def guess(found, stated=None):
    return settle_skeleton({Path(name): Poses2D(each) for name, each in found.items()}, stated, Path())[0].name


def quadruped(leg_m, spine=2, leg_joints=3):
    """Eyes, nose, spine and then leg by leg: with the defaults, the order of AP-10K."""
    head = [(0.5, 0.04, leg_m + 0.3), (0.5, -0.04, leg_m + 0.3), (0.65, 0, leg_m + 0.2)]
    back = [(x, 0, leg_m + 0.1) for x in np.linspace(0.35, -0.4, spine)]
    legs = [(x, y, z) for x in (0.3, -0.3) for y in (0.1, -0.1) for z in np.linspace(leg_m, 0, leg_joints)]
    return np.array(head + back + legs)


def hand(joints):
    """The wrist and then finger by finger, as large as a close camera shows it."""
    fingers = [(r * np.sin(a), 0, r * np.cos(a)) for a in (-1, -0.3, 0, 0.25, 0.5) for r in (0.3, 0.7, 1.0, 1.2, 1.35)]
    return np.array([(0, 0, 0), *fingers])[:joints]


def as_human36m():
    skeleton = mocap.load_skeleton("halpe26")
    legs = [f"{side}_{joint}" for side in ("right", "left") for joint in ("hip", "knee", "ankle")]
    arms = [f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist")]
    body_m = rest_pose_m(skeleton)[skeleton.index(["mid_hip", *legs, "neck", "neck", "nose", "head_top", *arms])]
    body_m[7, 2] = 1.15  # The spine.
    return body_m


OTHERS = {
    "dachshund": quadruped(0.15),
    "deer": quadruped(0.9),
    **{f"quadruped{count}": quadruped(0.5, count - 15) for count in (18, 19)},
    **{f"quadruped{count}": quadruped(0.5, count - 19, 4) for count in (25, 26, 33)},
    **{f"hand{count}": hand(count) for count in (17, 25, 26)},
    "fish": np.linspace([-0.8, 0, 0], [0.8, 0, 0], 17),
    "human36m": as_human36m(),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_bodies_with_a_built_in_number_of_joints_must_name_their_skeleton(name):
    with pytest.raises(InputError, match="Name the skeleton"):
        guess(filmed(OTHERS[name]))


@pytest.mark.parametrize("unseen", [[], [4], range(5), range(11), [4, *range(11, 17)]], ids=str)
def test_any_part_of_a_dog_is_called_an_animal(unseen):
    with pytest.raises(InputError, match=r"look like an animal's \(AP-10K\), not like coco17"):
        guess(filmed(quadruped(0.45), np.isin(range(17), unseen)))


def test_a_stated_skeleton_needs_no_evidence():
    assert guess(filmed(quadruped(0.45)), mocap.load_skeleton("coco17")) == "coco17"


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("name", ["coco17", "coco18", "body25", "body25b", "halpe26", "wholebody133"])
def test_part_of_a_person_is_recognised_though_the_detector_guesses_the_rest(name, part):
    skeleton = mocap.load_skeleton(name)
    found = filmed(rest_pose_m(skeleton), [not joint.endswith(PARTS[part]) for joint in skeleton.joints])
    assert guess(found) == guess(found, skeleton) == name


def test_too_few_joints_are_no_evidence():
    with pytest.raises(InputError, match="too few of its 17 keypoints are seen to tell if they are coco17"):
        guess(filmed(rest_pose_m(mocap.load_skeleton("coco17")), np.arange(17) < 13))


@pytest.mark.parametrize("tilt_deg", [0, 90, 180])
@pytest.mark.parametrize(("hip_deg", "knee_deg"), [(0, 0), (90, 90), (150, 150), (165, 0)])
def test_people_may_sit_fold_lie_and_stand_on_their_heads(hip_deg, knee_deg, tilt_deg):
    body_m = rest_pose_m(mocap.load_skeleton("coco17"))
    for first, pivot, degrees in ((15, 13, knee_deg), (13, 11, -hip_deg), (0, 11, tilt_deg)):
        turn, pivot_m = matrix_from_rodrigues(np.radians([0, degrees, 0])), body_m[pivot].copy()
        body_m[first:] = (body_m[first:] - pivot_m) @ turn.T + pivot_m
    assert guess(filmed(body_m)) == "coco17"


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("shelf", "body25"),
        ("mvor", "coco17"),
        ("panoptic/160906_pizza1", "body25"),
        ("treadmill/detected", "body25b"),
        ("opencap/drop_jump", "wholebody133"),
    ],
)
def test_every_camera_of_a_real_recording_shows_its_skeleton(data, path, name):
    for file in (data / path / "poses2d").iterdir():
        assert guess({file.name: read_poses2d(file).detections}) == name
