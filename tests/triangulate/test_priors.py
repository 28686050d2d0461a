"""The default method's priors yield to cameras that agree."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mocap
from mocap.simulate.detector import DetectorFaults
from mocap.simulate.motion import gesturing_person, striking_person
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene
from tests.helpers import simulated
from tests.triangulate.scenes import COCO, errors_m, filmed, poses_of, unrelated, walker, with_white_noise
from tools.benchmark.dlt import dlt

WRIST = COCO.joints.index("left_wrist")


def notes(scene):
    run = mocap.Reconstruction(scene)
    list(run)
    return " ".join(run.report.notes)


@pytest.mark.parametrize("times_noise", [2, 12])
@pytest.mark.parametrize("hertz", [3, 4.7, 6, 8, 10])
@pytest.mark.parametrize(("cameras", "fps", "walking"), [(4, 60, False), (2, 30, False), (3, 120, True)])
def test_an_oscillation_above_the_noise_is_kept(cameras, fps, walking, hertz, times_noise):
    points_m, rig = walker(6 * fps, fps), ring_rig(cameras)
    calm = poses_of(points_m if walking else 0 * points_m + points_m[0], fps=fps)
    noise_m = np.sqrt(np.mean(errors_m(dlt(with_white_noise(calm, rig, 0.5, fps)), calm) ** 2))
    wave_m, shaken_m = times_noise * noise_m * np.sin(2 * np.pi * hertz * calm.time_s), calm.points_m.copy()
    shaken_m[:, WRIST, 1] += wave_m
    poses = mocap.reconstruct(with_white_noise(poses_of(shaken_m, fps=fps), rig, 0.5, fps))
    assert not poses.inferred.any()
    assert 0.8 < (poses.points_m - calm.points_m)[:, WRIST, 1] @ wave_m / (wave_m @ wave_m) < 1.1
    assert np.delete(errors_m(poses, calm), WRIST, 1).mean() < 0.7 * noise_m  # The others are still smoothed.


@pytest.mark.parametrize(("joint", "axis", "hertz"), [("nose", 1, 3), ("left_elbow", 2, 5), ("left_wrist", 2, 8)])
def test_bones_do_not_hold_back_an_oscillation(joint, axis, hertz):
    calm, index = poses_of(walker(1).repeat(180, 0)), COCO.joints.index(joint)
    wave_m, shaken_m = 0.02 * np.sin(2 * np.pi * hertz * calm.time_s), calm.points_m.copy()
    shaken_m[:, index, axis] += wave_m
    poses = mocap.reconstruct(with_white_noise(poses_of(shaken_m), ring_rig(4), 2))
    assert np.nansum((poses.points_m - calm.points_m)[:, index, axis] * wave_m) > 0.8 * wave_m @ wave_m


@pytest.mark.parametrize("walking", [False, True])
def test_a_jittery_detector_is_not_taken_for_stills(walking):
    truth = poses_of(walker(200) if walking else walker(1).repeat(200, 0))
    scene = with_white_noise(truth, ring_rig(4), 12)
    assert notes(scene) == ""
    assert np.nanmean(errors_m(mocap.reconstruct(scene), truth)) < 0.5 * errors_m(dlt(scene), truth).mean()


@pytest.mark.parametrize("spread_m", [0, 0.5])
@pytest.mark.parametrize("cameras", [2, 4])
def test_stills_give_one_person_a_frame_and_beat_the_dlt(cameras, spread_m):
    truth = poses_of(unrelated(150, spread_m=spread_m))
    scene = filmed(truth, cameras)
    poses = mocap.reconstruct(scene)
    assert (poses.frame.tolist(), poses.people.tolist()) == (list(range(150)), [0])
    assert not poses.inferred.any()
    assert poses.present.mean() > 0.99
    assert np.nanmean(errors_m(poses, truth)) < 0.97 * errors_m(dlt(scene), truth).mean()
    assert "as stills are" in notes(scene)


def test_stills_of_an_adult_and_a_child_keep_their_own_bones():
    child = np.random.default_rng(0).random(200) < 0.4
    truth = poses_of(unrelated(200) * np.where(child, 0.75, 1)[:, None, None])
    scene = filmed(truth)
    poses = mocap.reconstruct(scene)
    assert np.array_equal(poses.person != poses.person[0], child != child[0])
    assert np.nanmean(errors_m(poses, truth)) < errors_m(dlt(scene), truth).mean()


def test_a_video_between_stills_is_smoothed_and_they_are_not():
    truth = poses_of(np.concatenate([unrelated(100), walker(200), unrelated(100, seed=1)]))
    scene = with_white_noise(truth, ring_rig(4), 2)
    poses = mocap.reconstruct(scene)
    assert poses.frame.tolist() == list(range(400))
    ratios = np.nanmean(errors_m(poses, truth), 1) / errors_m(dlt(scene), truth).mean(1)
    assert ratios[110:290].mean() < 0.7
    assert ratios.max() < 1.3


@pytest.mark.parametrize("jump_m", [0.3, 1.0])
def test_nothing_is_smoothed_or_bridged_across_a_cut(jump_m):
    points_m = walker(180, radius_m=1)
    points_m[60:120, :, :2] += jump_m
    truth = poses_of(points_m)
    scene = filmed(truth)
    poses = mocap.reconstruct(scene)
    assert poses.frame.tolist() == list(range(180))
    assert errors_m(poses, truth).mean(1).max() < 0.02
    assert "jump in 2 of the frames" in notes(scene)


def test_a_rate_that_is_far_too_high_is_noted_and_does_no_harm():
    truth = poses_of(walker(100, fps=10), fps=240)
    scene = filmed(truth, fps=240)
    result = mocap.score_poses(mocap.reconstruct(scene), truth)
    assert (result.recall, result.switches, result.false_people) == (1, 0, 0)
    assert result.mpjpe_mm < mocap.score_poses(dlt(scene), truth).mpjpe_mm
    assert "set fps" in notes(scene)


@pytest.mark.parametrize("case", [{}, {"fps": 6}, {"fps": 240}, {"speed_m_s": 4.0}, {"faults": DetectorFaults(2)}])
@pytest.mark.parametrize(("cameras", "people"), [(2, 1), (5, 3)])
def test_ordinary_videos_are_taken_for_neither_stills_nor_cuts(cameras, people, case):
    assert notes(simulated(cameras, people, 10, **case)[0]) == ""


MOTIONS = {
    "walking": lambda frames, fps, seed: walker(frames, fps, seed, speed_m_s=0.5 + seed % 3, radius_m=1.5),
    "gesturing": lambda frames, fps, seed: gesturing_person(COCO, frames / fps, fps, seed=seed).points_m,
    "striking": lambda frames, fps, seed: striking_person(COCO, 4, fps).points_m,
    "stills": lambda frames, fps, seed: unrelated(frames, seed, spread_m=seed % 2 / 2),
    "cuts": lambda frames, fps, seed: np.concatenate(
        [walker(5 + frames // 5, fps, seed, radius_m=r) for r in (1, 2, 1)]
    ),
    "shaking": lambda frames, fps, seed: (
        walker(frames, fps, seed) + np.random.default_rng(seed).normal(0, 0.01, (frames, 1, 3))
    ),
}


@given(
    st.sampled_from(list(MOTIONS)),
    st.integers(2, 8),
    st.sampled_from([1, 5, 10, 25, 60, 120]),
    st.booleans(),
    st.integers(20, 200),
    st.sampled_from([0.05, 0.3, 1.0]),
    st.booleans(),
    st.integers(0, 999),
)
def test_the_default_is_never_materially_worse_than_the_dlt(motion, cameras, fps, stated, frames, noise, drifts, seed):
    rng, rate = np.random.default_rng(seed), fps if stated else 30
    truth = poses_of(MOTIONS[motion](frames, fps, seed), fps=rate)
    rig = ring_rig(cameras, rng.uniform(4.5, 7), rng.uniform(1.2, 3), seed)
    faults = DetectorFaults(noise, 0, 0, 0, 0, False, 0)
    scene = (
        simulate_scene(truth, rig, rate, faults, seed)
        if drifts
        else with_white_noise(truth, rig, 5 * noise, rate, seed)
    )
    ours, plain = mocap.score_poses(mocap.reconstruct(scene), truth), mocap.score_poses(dlt(scene), truth)
    assert ours.mpjpe_mm < 1.1 * plain.mpjpe_mm
    assert ours.recall > plain.recall - 0.1
    assert ours.false_people == 0
