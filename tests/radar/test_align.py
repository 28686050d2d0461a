from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap import InputError
from mocap.simulate.motion import walking_people
from mocap.util.rotations import matrix_from_rodrigues, rodrigues_from_matrix
from radar_pose import load_placement, open_scenes
from radar_pose.align.echoes import Walk, find_echoes
from radar_pose.align.solve import solve
from radar_pose.model.keypoints import thesis_keypoints
from radar_pose.model.motion import Motion
from radar_pose.simulate.environment import room_for
from radar_pose.simulate.performances import Performance, built_in_performances
from tests.radar.helpers import radar_of

UPRIGHT = np.eye(3)
PAIR = radar_of("xpective", sample_rate_ksps=1500, chirp_period_us=200, loops=20)


def walks_of(poses, radar, room, scene="walk", offsets_s=(0.0, 0.0)):
    motion, times_s = Motion(thesis_keypoints(poses)), Performance(scene, poses).radar_times_s(radar)
    walks = []
    for number, (name, unit) in enumerate(radar.units.items()):
        echoes = find_echoes(room.record(unit, motion, times_s, 1, 2, number), unit)
        walks.append(Walk(scene, name, unit, replace(echoes, time_s=echoes.time_s - offsets_s[number]), motion))
    return walks


def misses(found, truth):
    turn = rodrigues_from_matrix(found.radar_from_world @ truth.radar_from_world.T)
    return np.linalg.norm(found.position_m - truth.position_m), np.degrees(np.linalg.norm(turn))


@pytest.fixture(scope="module")
def lab_walks(lab):
    return [
        Walk(scene.name, unit, capture.radar, find_echoes(capture, capture.radar), scene.motion)
        for scene in open_scenes(lab)[1]
        for unit, capture in scene.recording.captures.items()
    ]


def test_a_simulated_radar_is_recovered_from_files(lab):
    found, truth = load_placement(lab / "radar.toml"), load_placement(lab / "truth.toml")
    distance_m, angle_deg = misses(found, truth)
    assert distance_m < 0.03
    assert angle_deg < 1
    for scene, offsets_s in truth.offsets_s.items():
        assert found.offsets_s[scene] == pytest.approx(offsets_s, abs=0.01)


def test_clocks_far_apart_a_crowd_and_a_radar_upside_down():
    (alone,) = built_in_performances(1, 20, 3)
    crowd, room = walking_people(mocap.load_skeleton("coco18"), 2, 10, radius_m=1.6), room_for([alone], 3)
    truth = replace(
        room.placement, radar_from_world=matrix_from_rodrigues([0, np.pi, 0]) @ room.placement.radar_from_world
    )
    room = replace(
        room, placement=truth, mirrors=tuple((normal * [-1, 1, -1], *rest) for normal, *rest in room.mirrors)
    )
    walks = walks_of(alone.poses, PAIR, room, "a", (1.7e9, 1.7e9 + 4)) + walks_of(crowd, PAIR, room, "b", (-3, 2))
    found = solve(walks, UPRIGHT)
    assert np.less(misses(found.placement, truth), (0.05, 1.5)).all()
    assert list(found.placement.offsets_s["a"].values()) == pytest.approx([1.7e9, 1.7e9 + 4], abs=0.01)
    assert list(found.placement.offsets_s["b"].values()) == pytest.approx([-3, 2], abs=0.01)


def test_one_row_of_antennas_cannot_tell_its_tilt():
    (alone,) = built_in_performances(1, 20, 0)
    room = room_for([alone], 0)
    found = solve(walks_of(alone.poses, replace(PAIR, crossed=None), room), UPRIGHT)
    assert "one row" in found.undetermined["tilt"]
    assert found.figures()["angles_deg"]["tilt"] == pytest.approx(0, abs=1e-6)
    assert misses(found.placement, room.placement)[0] < 0.08


def along(poses, position, heading):
    """The same limbs, on another path."""
    hips_m, side_m = (poses.joint("left_hip") + sign * poses.joint("right_hip") for sign in (1, -1))
    turn = matrix_from_rodrigues((heading + np.pi / 2 - np.arctan2(side_m[:, 1], side_m[:, 0]))[:, None] * [0, 0, 1])
    body_m = (poses.points_m - (hips_m * [0.5, 0.5, 0])[:, None]) @ turn.mT
    return replace(poses, points_m=body_m + np.column_stack([position.real, position.imag, 0 * heading])[:, None])


def test_a_walk_along_the_line_of_sight_leaves_the_side_open():
    (alone,) = built_in_performances(1, 12, 3)
    room, times_s = room_for([alone], 3), alone.poses.time_s
    ahead, phase = complex(*room.placement.radar_from_world[1, :2]), times_s * (0.6 + 0.03 * times_s)
    position = complex(*room.placement.position_m[:2]) + ahead * (3.6 + 1.0 * np.sin(phase))
    poses = along(alone.poses, position, np.angle(ahead) + np.pi / 2 * (1 - np.tanh(4 * np.cos(phase))))
    assert "whole view" in solve(walks_of(poses, PAIR, room), UPRIGHT).undetermined["sideways"]


def test_a_circle_leaves_the_clock_open():
    (alone,) = built_in_performances(1, 20, 1)
    angle = 0.9 * alone.poses.time_s
    poses = along(alone.poses, 1.2 * np.exp(1j * angle), angle + np.pi / 2)
    assert "repeats itself" in solve(walks_of(poses, PAIR, room_for([alone], 1)), UPRIGHT).undetermined["clock"]


def test_an_elevation_radar_turned_the_other_way_is_named(lab_walks):
    mirrored = [replace(walk, echoes=replace(walk.echoes, sines=walk.echoes.sines * [1, -1])) for walk in lab_walks]
    with pytest.raises(InputError, match="anticlockwise"):
        solve(mirrored, UPRIGHT)


def test_another_scene_s_echoes_are_not_aligned(lab_walks):
    swapped = [replace(walk, motion=lab_walks[2].motion) for walk in lab_walks[:2]]
    with pytest.raises(InputError, match="do not follow"):
        solve(swapped, UPRIGHT)
    found = solve(swapped + lab_walks[2:], UPRIGHT)
    assert list(found.placement.offsets_s) == ["scene02", "scene03"]
    assert found.warnings[0].startswith("scene01: its echoes do not follow")
