from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap.simulate.detector import FLAWLESS, DetectorFaults, simulate_detections
from mocap.simulate.faults import edited
from mocap.simulate.motion import walking_people
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene
from tests.helpers import assert_same_poses, score, simulated, turned

METHODS = ["refined", "online", "thesis"]
COCO = mocap.load_skeleton("coco17")


def straight_walkers(starts_m, velocities_m_s, seconds):
    """One gait, carried along straight lines."""
    gait = walking_people(COCO, 1, seconds)
    body_m = gait.points_m - gait.joint("left_hip")[:, None] * [1, 1, 0]
    people = [
        replace(
            gait, person=gait.person + index, points_m=body_m + start + gait.time_s[:, None, None] * np.array(velocity)
        )
        for index, (start, velocity) in enumerate(zip(starts_m, velocities_m_s, strict=True))
    ]
    return mocap.Poses.concatenate(people).in_order()


@pytest.mark.parametrize("method", METHODS)
def test_flawless_detections_give_the_truth(method):
    result = score(*simulated(4, 3, 2, FLAWLESS), method)
    assert result.mpjpe_mm < 0.1
    assert (result.switches, result.false_people) == (0, 0)
    assert result.recall > 0.99


@pytest.mark.parametrize(
    ("cameras", "people", "most_mm", "recall"),
    [(2, 1, 50, 0.88), (3, 3, 36, 0.97), (6, 3, 21, 0.999), (8, 20, 23, 0.995), (31, 20, 11, 0.999)],
)
def test_rigs_and_crowds(cameras, people, most_mm, recall):
    result = score(*simulated(cameras, people, 3))
    assert result.mpjpe_mm < most_mm
    assert result.recall > recall
    assert (result.switches, result.false_people) == (0, 0)


@pytest.mark.parametrize("motion", [{"speed_m_s": 4.0}, {"fps": 2}, {"fps": 6}, {"fps": 120}])
def test_fast_motion_and_other_rates(motion):
    result = score(*simulated(**motion))
    assert (result.switches, result.false_people) == (0, 0)
    assert result.mpjpe_mm < 24
    assert result.recall > 0.995


@pytest.mark.parametrize("noise", [0.5, 1, 2.5])
def test_sigma_follows_the_detector(noise):
    scene, truth = simulated(people=1, seconds=20, faults=DetectorFaults(noise))
    poses = mocap.reconstruct(scene, "online")
    errors_m = np.linalg.norm(poses.points_m - truth.points_m[poses.frame], axis=-1)
    assert 0.7 < np.nanmedian(errors_m / poses.sigma_m) < 1.2


def test_head_count_0_1_3_2_0():
    truth = simulated(people=3)[1]
    truth = truth[
        (truth.frame >= np.array([30, 60, 60])[truth.person]) & (truth.frame < np.array([90, 120, 120])[truth.person])
    ]
    poses = mocap.reconstruct(simulate_scene(truth, ring_rig(5)))
    assert [np.sum(poses.frame == frame) for frame in (15, 45, 75, 105, 135)] == [0, 1, 3, 2, 0]
    assert len(poses.people) == 3


def test_people_who_cross_while_hidden_keep_their_identity():
    truth = straight_walkers([[-2, 0.25, 0], [2, -0.25, 0]], [[1, 0, 0], [-1, 0, 0]], 4)
    truth = truth[(truth.time_s < 1) | (truth.time_s > 3)]
    poses = mocap.reconstruct(simulate_scene(truth, ring_rig(5)))
    assert (len(poses.people), mocap.score_poses(poses, truth).switches) == (2, 0)


def test_somebody_new_does_not_take_the_identity_of_one_who_left():
    truth = straight_walkers([[-2, 0, 0], [2, 1, 0]], [[0, 0, 0], [0, 0, 0]], 3)
    truth = truth[np.where(truth.person == 0, truth.time_s < 1, truth.time_s > 2)]
    assert len(mocap.reconstruct(simulate_scene(truth, ring_rig(5))).people) == 2


def test_one_camera_keeps_an_identity_but_gives_no_pose():
    scene, truth = simulated(4, 1, 10)

    def blind(frame, keypoints):
        keypoints[(frame >= 60) & (frame < 240)] = np.nan

    poses = mocap.reconstruct(edited(scene, blind, scene.rig.names[1:]), "online")
    assert not np.any((poses.frame >= 60) & (poses.frame < 240))
    assert len(poses.people) == 1
    assert mocap.score_poses(poses, truth).recall > 0.39


@pytest.mark.parametrize("method", ["online", "thesis"])
def test_a_joint_seen_once_is_missing(walk, method):
    def hide(frame, keypoints):
        keypoints[frame >= 20, 9] = np.nan

    poses = mocap.reconstruct(edited(walk[0], hide, walk[0].rig.names[1:]), method)
    assert poses.present[poses.frame < 20, 9].mean() > 0.8
    assert not poses.present[poses.frame >= 20, 9].any()
    assert (poses.views[poses.present] >= 2).all()
    assert not poses.views[~poses.present].any()


def test_bystanders_and_ghosts_make_no_people():
    scene, truth = simulated(4, 2, 10, DetectorFaults(ghosts=1.0))
    for seed, name in enumerate(scene.rig.names):
        other = simulate_detections(walking_people(COCO, 1, 10, seed=seed), scene.rig)[name]
        scene = edited(scene, lambda f, k, o=other: (np.r_[f, o.frame], np.concatenate([k, o.keypoints])), [name])
    run = mocap.Reconstruction(scene)
    result = mocap.score_poses(mocap.Poses.concatenate(list(run)), truth)
    assert (result.switches, result.false_people, run.warnings) == (0, 0, [])
    assert result.recall > 0.99


def test_a_duplicate_detection_makes_no_second_person(walk):
    doubled = edited(walk[0], lambda f, k: (np.r_[f, f], np.concatenate([k, k + np.float32([3, -2, 0])])))
    assert len(mocap.reconstruct(doubled).people) == 2


def test_wrong_limbs_in_one_of_four_views_do_no_harm():
    scene, truth = simulated(4, 1, 2, replace(FLAWLESS, noise=0.2))

    def spoil(frame, keypoints):
        keypoints[frame % 10 < 5, 11:] = keypoints[frame % 10 < 5][:, COCO.mirrored[11:]]
        keypoints[:, 10, 0] += 200
        keypoints[:, 10, 2] = 1

    assert np.nanmax(score(edited(scene, spoil, ["cam01"]), truth).errors_m) < 0.06


def test_two_views_that_agree_on_an_impossible_limb_give_none():
    truth = simulated(people=1, seconds=1)[1]
    truth.points_m[15:, 15, 2] -= 0.5
    poses = mocap.reconstruct(simulate_scene(truth, ring_rig(2), faults=FLAWLESS), "online")
    assert poses.present[:, 15].tolist() == [True] * 15 + [False] * 15
    assert poses.present[:, :13].all()


def test_a_rough_rig_gives_each_person_one_track():
    scene, truth = simulated(4, 2, 10)
    rng = np.random.default_rng(0)
    result = score(turned(scene, {name: rng.normal(0, 0.6, 3) for name in scene.rig.names}), truth)
    assert result.switches == 0
    assert result.false_people < 10
    assert result.recall > 0.98


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("factors", [[128] * 4, [1 / 16] * 4, [1, 8, 64, 0.5]])
def test_the_scale_of_scores_does_not_matter(walk, method, factors):
    scene = walk[0]
    for name, factor in zip(scene.rig.names, factors, strict=True):
        scene = edited(scene, lambda f, k, factor=factor: (f, k * [1, 1, factor]), [name])
    assert_same_poses(mocap.reconstruct(scene, method), mocap.reconstruct(walk[0], method), atol=1e-9)


def test_constant_scores_work(walk):
    assert score(edited(walk[0], lambda f, k: (f, k * [1, 1, 0] + [0, 0, 1])), walk[1]).mpjpe_mm < 33


@pytest.mark.parametrize("method", METHODS)
def test_list_order_is_not_identity(method):
    scene = simulated(people=5, seconds=2)[0]
    rng = np.random.default_rng(0)

    def shuffle(frame, keypoints):
        order = rng.permutation(len(frame))
        return frame[order], keypoints[order]

    assert_same_poses(mocap.reconstruct(edited(scene, shuffle), method), mocap.reconstruct(scene, method), atol=1e-9)


def test_frame_by_frame_equals_reconstruct(walk):
    scene = walk[0]
    tracker = mocap.Tracker(scene.rig, "coco17")
    live = [
        tracker.update({name: each.take(np.array([frame]))[1] for name, each in scene.detections.items()})
        for frame in range(len(scene))
    ]
    assert_same_poses(mocap.Poses.concatenate(live), mocap.reconstruct(scene, "online"))


def test_two_cameras_give_a_person_in_their_first_frame():
    scene, _ = simulated(2, 1, 1 / 30, replace(FLAWLESS, noise=0.5))
    assert len(mocap.reconstruct(scene)) == 1


def test_garbage_never_breaks_the_tracker(walk):
    scene, rng = walk[0], np.random.default_rng(0)
    tracker = mocap.Tracker(scene.rig, COCO)

    def real(frame):
        return [scene.detections[name].take(np.array([frame % 60]))[1] for name in scene.rig.names]

    for frame in range(600):
        tracker.update(real(frame))
    for _ in range(20):
        values = [np.nan, np.inf, -np.inf, 0, -1, 1e-30, 0.5, 300, 640, 1e30]
        poses = tracker.update([rng.choice(values, (rng.integers(30), 17, 3)) for _ in scene.rig])
        assert not np.isinf(poses.points_m).any()
    for frame in range(10):
        poses = tracker.update(real(frame))
    assert len(poses) == 2


@pytest.mark.parametrize(
    ("detections", "time_s", "message"),
    [
        ({"left": []}, None, "no camera 'left'"),
        ([[], []], None, "needs 4"),
        ({"cam00": np.ones((1, 25, 3))}, None, r"camera cam00.*\(people, 17, 3\)"),
        ({}, -1.0, "in order"),
        ({"cam00": np.ones((5000, 17, 3))}, None, "limit is 4096"),
    ],
)
def test_bad_frames_are_refused(walk, detections, time_s, message):
    tracker = mocap.Tracker(walk[0].rig, COCO)
    assert len(tracker.update({})) == 0
    with pytest.raises(mocap.InputError, match=message):
        tracker.update(detections, time_s)
