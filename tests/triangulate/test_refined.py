from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap.simulate.detector import FLAWLESS, DetectorFaults
from mocap.simulate.faults import edited
from mocap.simulate.motion import striking_person, walking_people
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene
from mocap.triangulate.refine import windows
from tests.helpers import assert_same_poses, score, simulated
from tests.triangulate.scenes import COCO, errors_m
from tests.triangulate.test_tracker import straight_walkers

WRIST = COCO.joints.index("left_wrist")


def hiding(scene, frames, cameras=None, joints=slice(None)):
    def hide(frame, keypoints):
        keypoints[np.isin(frame, frames), joints] = np.nan

    return edited(scene, hide, cameras)


@pytest.mark.parametrize(
    "case", [{"cameras": 2, "people": 1}, {"skeleton": "body25"}, {"fps": 10}, {"fps": 120}, {"speed_m_s": 4.0}]
)
def test_it_has_far_less_error_than_the_online_method(case):
    scene, truth = simulated(seconds=10, **case)
    refined, online = score(scene, truth, "refined"), score(scene, truth)
    assert refined.mpjpe_mm < 0.78 * online.mpjpe_mm
    assert refined.recall >= max(online.recall - 0.001, 0.98)
    assert (refined.switches, refined.false_people) == (0, 0)


@pytest.mark.parametrize(
    "faults", [DetectorFaults(0.2), replace(FLAWLESS, noise=1, bias=1), DetectorFaults(3, 0.05, 0.05)]
)
@pytest.mark.parametrize("cameras", [3, 8])
def test_error_bars_cover_the_errors_of_good_and_poor_detectors(faults, cameras):
    result = score(*simulated(cameras, 2, 20, faults), "refined")
    assert result.within_two_sigma > 0.93
    assert 0.7 < np.nanmedian(result.errors_m / result.sigmas_m) < 1.1
    assert result.vaguest_tenth > 1.15


@pytest.mark.parametrize("fps", [30, 60, 120])
def test_punches_and_kicks_keep_their_peak_speed(fps):
    truth = striking_person(COCO, 40, fps)
    poses = mocap.reconstruct(simulate_scene(truth, ring_rig(5, 4.0, seed=3), fps, seed=3))
    for first, joint in enumerate(["right_wrist", "left_ankle"]):
        found, true = (
            np.linalg.norm(np.diff(each.joint(joint).reshape(40, fps, 3)[first::2], axis=1), axis=-1).max(1) * fps
            for each in (poses, truth)
        )
        assert true.min() > 4
        assert np.median(found / true) == pytest.approx(1, abs=0.05)


def test_limbs_keep_their_length():
    scene, truth = simulated(3, 1, 20)
    refined, online, true = (
        np.linalg.norm(each.joint("left_knee") - each.joint("left_ankle"), axis=1)
        for each in (mocap.reconstruct(scene), mocap.reconstruct(scene, "online"), truth)
    )
    assert np.nanstd(refined) < 0.3 * np.nanstd(online)
    assert np.nanmean(refined) == pytest.approx(true.mean(), abs=0.01)


def test_exchanged_sides_are_mended_even_in_most_views():
    scene, truth = simulated(3, 1, 10, replace(FLAWLESS, noise=0.3))

    def briefly(frame, keypoints):
        keypoints[frame % 30 // 3 == 5] = keypoints[frame % 30 // 3 == 5][:, COCO.mirrored]

    scene = edited(scene, briefly, ["cam00", "cam01"])
    online, refined = (
        np.sum(~(errors_m(mocap.reconstruct(scene, each), truth) < 0.1)) for each in ("online", "refined")
    )
    assert online > 200
    assert refined < 0.2 * online


def test_a_camera_that_exchanges_sides_for_long_is_still_used():
    scene, truth = simulated(3, 1, 10, replace(FLAWLESS, noise=1))
    poses = mocap.reconstruct(
        edited(scene, lambda f, k: (f, np.where(f[:, None, None] > 60, k[:, COCO.mirrored], k)), ["cam01"])
    )
    assert poses.views.mean() > 2.95
    assert errors_m(poses, truth).mean() < 1.1 * errors_m(mocap.reconstruct(scene), truth).mean()


def test_a_joint_that_one_camera_sees_is_inferred_from_its_ray_and_bone():
    scene, truth = simulated(4, 1, 10, replace(FLAWLESS, noise=0.5))
    poses = mocap.reconstruct(hiding(scene, range(100, 200), scene.rig.names[1:], WRIST))
    assert np.flatnonzero(poses.inferred[:, WRIST]).tolist() == list(range(100, 200))
    assert (poses.views[100:200, WRIST] == 1).all()
    errors = errors_m(poses, truth)[100:200, WRIST]
    assert np.median(errors) < 0.05
    assert np.mean(errors < 2 * poses.sigma_m[100:200, WRIST]) > 0.9
    assert poses.sigma_m[150, WRIST] > 3 * poses.sigma_m[50, WRIST]


@pytest.mark.parametrize("joints", [WRIST, slice(None)])
def test_short_gaps_are_bridged_and_long_ones_are_not(joints):
    scene, truth = simulated(4, 1, 10, replace(FLAWLESS, noise=0.5))
    short, long = range(50, 58), range(150, 190)
    poses = mocap.reconstruct(hiding(scene, [*short, *long], None, joints))
    assert poses.frame[poses.inferred[:, WRIST]].tolist() == list(short)
    assert set(range(300)) - set(poses.frame[poses.present[:, WRIST]].tolist()) == set(long)
    assert (errors_m(poses, truth) < 2 * poses.sigma_m)[poses.inferred].mean() > 0.85
    assert not poses.views[poses.inferred | ~poses.present].any()


def test_a_person_whom_one_camera_sees_for_long_is_not_guessed_at():
    scene, _ = simulated(4, 1, 10)
    poses = mocap.reconstruct(hiding(scene, range(60, 240), scene.rig.names[1:]))
    assert not np.any((poses.frame >= 70) & (poses.frame < 230))
    assert (poses.inferred == poses.present)[(poses.frame >= 60) & (poses.frame < 240)].all()


def test_an_impossible_limb_is_not_reported_as_measured():
    truth = simulated(people=1, seconds=4)[1]
    truth.points_m[60:, 15, 2] -= 0.5
    poses = mocap.reconstruct(simulate_scene(truth, ring_rig(2), faults=replace(FLAWLESS, noise=0.3)))
    assert not (poses.present & ~poses.inferred)[60:, 15].any()


@pytest.mark.parametrize(("size", "people"), [(1.0, 1), (1.12, 2)])
def test_somebody_who_returns_is_known_by_their_build(size, people):
    truth = straight_walkers([[0, 0, 0]], [[0, 0, 0]], 20)
    truth.points_m[truth.time_s > 10] *= size
    scene = simulate_scene(truth[(truth.time_s < 6) | (truth.time_s > 14)], ring_rig(5))
    assert len(mocap.reconstruct(scene, "online").people) == 2
    assert len(mocap.reconstruct(scene).people) == people


def test_of_two_who_left_and_are_built_alike_neither_is_said_to_return():
    truth = straight_walkers([[0, 1, 0], [0, -1, 0]], [[0, 0, 0]] * 2, 20)
    truth = truth[(truth.time_s < 6) | ((truth.time_s > 14) & (truth.person == 0))]
    assert len(mocap.reconstruct(simulate_scene(truth, ring_rig(5))).people) == 3


def test_windows_leave_no_seams(monkeypatch):
    scene, truth = simulated(4, 2, 30)
    monkeypatch.setattr(windows, "_WINDOW_FRAMES", 10_000)
    whole = mocap.reconstruct(scene)
    monkeypatch.setattr(windows, "_WINDOW_FRAMES", 1)
    parts = list(mocap.Reconstruction(scene))
    assert len(parts) == 5
    joined = mocap.Poses.concatenate(parts)
    assert np.mean(joined.present != whole.present) < 0.001
    assert np.nanmax(np.abs(joined.points_m - whole.points_m)) < 0.25
    assert mocap.score_poses(joined, truth).mpjpe_mm < 1.03 * mocap.score_poses(whole, truth).mpjpe_mm
    jerks = np.linalg.norm(np.diff((joined.points_m - whole.points_m).reshape(900, -1, 3), 2, axis=0), axis=-1)
    assert np.nanmedian(jerks, 1).max() < 0.002


def test_any_skeleton_works_with_its_own_bones_or_none():
    scene, truth = simulated(3, 1, 10)
    names = tuple(f"part{index}" for index in range(17))
    bones = tuple((names[a], names[b]) for a, b in COCO.bone_pairs)
    boned, bare = (
        np.nanmean(errors_m(mocap.reconstruct(replace(scene, skeleton=mocap.Skeleton("own", names, each))), truth))
        for each in (bones, ())
    )
    assert boned < 0.95 * bare < 0.85 * np.nanmean(errors_m(mocap.reconstruct(scene, "online"), truth))


def test_uneven_times_are_honoured():
    truth = walking_people(COCO, 1, 10, fps=60, speed_m_s=2)
    truth = truth[np.random.default_rng(0).random(len(truth)) < 0.5]
    poses = mocap.reconstruct(simulate_scene(truth, ring_rig(5), 60, replace(FLAWLESS, noise=0.2)))
    assert errors_m(poses, truth).mean() < 0.004


@pytest.mark.parametrize("frames", [1, 2, 3, 4])
def test_a_few_frames_suffice(frames):
    scene, truth = simulated(4, 2, frames / 30)
    assert score(scene, truth, "refined").recall > 0.97


def test_small_subjects_are_refined_alike():
    scene, _ = simulated(4, 1, 5)
    small = mocap.reconstruct(replace(scene, rig=scene.rig.scaled(0.125), subject_scale=0.125))
    assert_same_poses(replace(small, points_m=8 * small.points_m), mocap.reconstruct(scene), atol=1e-6)
