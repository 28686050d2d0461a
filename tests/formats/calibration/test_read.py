import tomllib
from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap.simulate.rig import ring_rig


def test_a_round_trip_keeps_projections_and_the_order_that_anipose_sorts_in(tmp_path):
    cameras = list(ring_rig(12))
    cameras[3] = replace(
        cameras[3], name='hall "A"\n', lens=replace(cameras[3].lens, distortions=[0.1, 0, 0, 0], fisheye=True)
    )
    rig = mocap.Rig(cameras)
    mocap.save_rig(rig, tmp_path / "c.toml")
    points_m = np.random.default_rng(0).uniform(-1, 1, (20, 3))
    np.testing.assert_allclose(mocap.load_rig(tmp_path / "c.toml").project(points_m), rig.project(points_m), atol=1e-9)
    tables = tomllib.loads((tmp_path / "c.toml").read_text())
    assert tuple(tables[key]["name"] for key in sorted(tables)[:-1]) == rig.names


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("translation", "translatoin", r"\[cam_00\].*translation"),
        ("1280,", "-1,", r"\[cam_00\]: size"),
        ("cam00", "cam01", "two cameras are named 'cam01'"),
        ('unit = "m"', 'unit = "ell"', "'ell' is no unit"),
        ("version = 1", "version = 2", "Upgrade mocap"),
        ("size = [", "size = ", "not valid TOML.*line 3"),
    ],
)
def test_faults_are_located(tmp_path, old, new, message):
    path = tmp_path / "c.toml"
    mocap.save_rig(ring_rig(2), path)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(mocap.InputError, match=f"c.toml: .*{message}"):
        mocap.load_rig(path)
