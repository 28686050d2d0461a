"""No ghosts, and no borrowed identities."""

from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap.simulate.detector import FLAWLESS
from mocap.simulate.motion import among_bystanders
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene
from mocap.triangulate.online.state import MAX_TRACKS
from tests.helpers import UNBIASED
from tests.triangulate.scenes import COCO, poses_of, walker


@pytest.mark.parametrize("size", [1, 0.7])
@pytest.mark.parametrize("cameras", [2, 3])
def test_the_subject_stays_among_14_bystanders_and_ghosts_are_rare(cameras, size):
    ghosts = []
    for seed in range(8):
        truth = among_bystanders(COCO, 14, 7, size, seed)
        poses = mocap.reconstruct(simulate_scene(truth, ring_rig(cameras, 4.0, 2.1, seed), seed=seed))
        assert mocap.score_poses(poses, truth[truth.person == 0]).recall > 0.85
        ghosts.append(mocap.score_poses(poses, truth).false_people / 210)
    assert np.mean(ghosts) < 0.1


@pytest.mark.parametrize("gap", [1, 10, 60])
@pytest.mark.parametrize(("size", "people"), [(1, 1), (0.9, 2), (1.12, 2)])
def test_who_takes_somebodys_place_takes_their_identity_only_with_their_build(size, people, gap):
    points_m = walker(300, seed=3)
    spot_m = points_m[150].mean(0) * [1, 1, 0]
    later_m = (points_m[150:] - spot_m) * size + spot_m
    truth = poses_of(np.concatenate([points_m[:150], np.full((gap, len(COCO), 3), np.nan), later_m]))
    poses = mocap.reconstruct(simulate_scene(truth, ring_rig(4), faults=UNBIASED))
    assert poses.person[np.isin(poses.frame, truth.frame)].tolist() == [0] * 150 + [people - 1] * 150


@pytest.mark.parametrize("cameras", [2, 3])
@pytest.mark.parametrize("box_m", [0.3, 0.9])
def test_a_child_on_a_box_beside_an_adult_is_no_ghost(cameras, box_m):
    truth = poses_of(walker(150, radius_m=0.3, speed_m_s=0.2), 0.6 * walker(150, seed=1, radius_m=0.3) + [1, -1, box_m])
    scene = simulate_scene(truth, ring_rig(cameras), faults=replace(UNBIASED, noise=0.5))
    assert mocap.score_poses(mocap.reconstruct(scene), truth[truth.person == 1]).recall > 0.95


def test_a_child_who_lies_on_a_table_beside_an_adult_is_no_ghost():
    adult_m = walker(150, radius_m=0.3, speed_m_s=0.2)
    child_m = 0.55 * walker(1).repeat(150, 0)[..., [2, 1, 0]] * [1, -1, 1]
    truth = poses_of(adult_m, child_m - child_m.mean(1, keepdims=True) + [1, -1, 0.8])
    scene = simulate_scene(truth, ring_rig(2), faults=replace(UNBIASED, noise=0.5))
    assert mocap.score_poses(mocap.reconstruct(scene), truth[truth.person == 1]).recall > 0.9


@pytest.mark.parametrize("method", ["refined", "online"])
def test_more_people_than_can_be_tracked_are_warned_of(method):
    places_m = 1.3 * (np.indices((17, 17, 1)).reshape(3, -1).T - [8, 8, 0])
    truth = poses_of(*(walker(2) + place_m for place_m in places_m))
    run = mocap.Reconstruction(simulate_scene(truth, ring_rig(4, 25, 20), faults=FLAWLESS), method)
    assert len(mocap.Poses.concatenate(list(run)).people) == MAX_TRACKS
    assert "People are missing: 2 of the frames had more than the 256" in " ".join(run.warnings)
