from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mocap
from mocap.evaluate.alignment import similarity
from mocap.formats.calibration.calibration_toml import save_lenses
from mocap.formats.poses3d.files import load_truth
from mocap.model.anatomy import HEIGHT_M
from mocap.simulate.faults import edited, renumbered
from mocap.simulate.scene import write_scene
from tests.helpers import score, simulated, turned


def unplaced(scene, folder):
    write_scene(folder, scene)
    (folder / "calibration.toml").unlink()
    save_lenses({camera.name: camera.lens for camera in scene.rig}, folder / "intrinsics.toml")
    return folder


def tallest_m(truth):
    return HEIGHT_M * np.linalg.norm(truth.joint("left_knee") - truth.joint("left_ankle"), axis=1).max() / 0.41


@pytest.mark.parametrize(("cameras", "people"), [(3, 2), (4, 1), (5, 3), (10, 6)])
def test_cameras_scale_and_floor_come_from_the_people(tmp_path, cameras, people):
    scene, truth = simulated(cameras, people, 20)
    found = mocap.calibrate_people(unplaced(scene, tmp_path), height_m=tallest_m(truth))
    fit = similarity(found.rig.centres_m, scene.rig.centres_m)
    misses_mm = 1000 * np.linalg.norm(fit(found.rig.centres_m) - scene.rig.centres_m, axis=1)
    assert misses_mm.max() < 30
    assert misses_mm.mean() < 2 * found.uncertainty.centres_mm.mean() < 40
    assert fit.factor == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(found.rig.centres_m[:, 2], scene.rig.centres_m[:, 2], atol=0.06)
    assert found.verdict == "fair"  # A height is a rough ruler.


def test_the_command_with_a_distance(run):
    scene, _ = simulated(4, 2, 20)
    unplaced(scene, Path("s"))
    length_m = np.linalg.norm(scene.rig["cam00"].centre_m - scene.rig["cam02"].centre_m)
    assert (
        run("calibrate", "--people", "s", "--distance", f"cam00,cam02,{100 * length_m:.1f}cm", "--json")["verdict"]
        == "good"
    )
    assert mocap.load_rig("s/calibration.toml").spread_m == pytest.approx(scene.rig.spread_m, rel=0.003)
    assert run("triangulate", "s", "--json")["warnings"] == []
    for arguments, message in [
        ([], "give one scale"),
        (["--height", "175"], "no length with a unit"),
        (["--height", "175m"], "nobody is 175 m tall"),
        (["--distance", "cam00,door,3m"], "no camera 'door'"),
        (["--distance", "3m"], "like cam0,cam1,3.2m"),
        (["--height", "1.7m", "--board", "chessboard:9x6:25mm"], "goes with"),
        (["--calibration", "s/calibration.toml"], "over the input"),
    ]:
        assert message in run("calibrate", "--people", "s", *arguments, code=1).err


@pytest.mark.parametrize("degrees", [0.5, 8])
def test_a_rough_rig_is_sharpened_in_its_own_world(tmp_path, degrees):
    scene, truth = simulated(5, 3, 20)
    rough = turned(scene, {"cam01": [degrees, 0, 0], "cam02": [0, -0.5, 0], "cam04": [0, 0.4, 0.6]})
    write_scene(tmp_path, rough)
    rig = mocap.calibrate_people(tmp_path, calibration=tmp_path / "calibration.toml").rig
    assert (
        np.linalg.norm(
            similarity(rig.centres_m, scene.rig.centres_m)(rig.centres_m) - scene.rig.centres_m, axis=1
        ).max()
        < 0.03
    )
    assert score(replace(scene, rig=rig), truth, "refined").mpjpe_mm < score(rough, truth, "refined").mpjpe_mm


def test_cameras_linked_in_a_chain(tmp_path):
    scene, truth = simulated(5, 2, 30)
    for name, hidden in (("cam00", range(450, 900)), ("cam01", range(450, 900)), ("cam04", range(450))):
        scene = edited(scene, lambda f, k, hidden=hidden: (f[~np.isin(f, hidden)], k[~np.isin(f, hidden)]), [name])
    centres_m = mocap.calibrate_people(unplaced(scene, tmp_path), height_m=tallest_m(truth)).rig.centres_m
    assert (
        np.linalg.norm(similarity(centres_m, scene.rig.centres_m)(centres_m) - scene.rig.centres_m, axis=1).max() < 0.04
    )


@pytest.mark.parametrize("frames", [6, 60])
def test_a_camera_out_of_sync_gives_no_silently_wrong_rig(tmp_path, frames):
    scene, _ = simulated(4, 2, 20)
    with pytest.raises(mocap.InputError, match=r"camera cam02.*in sync"):
        mocap.calibrate_people(unplaced(renumbered(scene, "cam02", frames), tmp_path), height_m=1.8)


def test_a_moment_of_one_person_is_refused(tmp_path):
    with pytest.raises(mocap.InputError, match=r"too uncertain|too few|no two cameras|no pose"):
        mocap.calibrate_people(unplaced(simulated(3, 1, 0.3)[0], tmp_path), height_m=1.8)


def test_shelf_is_nearly_as_good_as_with_its_published_calibration(data):
    scene, truth = mocap.load_scene(data / "shelf"), load_truth(data / "shelf")
    rig = mocap.calibrate_people(data / "shelf", data / "shelf" / "calibration.toml", 1.75).rig
    poses = mocap.reconstruct(replace(scene, rig=rig))
    aligned = replace(poses, points_m=similarity(rig.centres_m, scene.rig.centres_m)(poses.points_m))
    assert mocap.score_poses(aligned, truth).mpjpe_mm < 1.1 * score(scene, truth, "refined").mpjpe_mm
