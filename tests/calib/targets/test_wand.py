import numpy as np
import pytest

import mocap
from mocap.calib.targets.clicks import Targets
from mocap.evaluate.alignment import similarity
from mocap.formats.calibration.calibration_toml import save_lenses
from mocap.formats.calibration.targets_csv import write_targets
from mocap.simulate.rig import ring_rig


def waved(rig, folder, places=60, wrong=0.03, stretch=0.0, seed=0):
    rng = np.random.default_rng(seed)
    middles_m, along = rng.uniform([-1.5, -1.5, 0.3], [1.5, 1.5, 1.8], (places, 3)), rng.normal(size=(places, 3))
    along *= rng.normal(0.25, stretch, (places, 1)) / np.linalg.norm(along, axis=1, keepdims=True)
    names = [f"{place}{end}" for place in range(places) for end in "aB"]
    pixels = rig.project(np.stack([middles_m - along, middles_m + along], 1).reshape(-1, 3))
    pixels += rng.normal(0, 0.5, pixels.shape) + (rng.random((*pixels.shape[:2], 1)) < wrong) * 60
    clicks_px = {
        (camera.name, name): tuple(pixel)
        for camera, own in zip(rig, pixels, strict=True)
        for name, pixel in zip(names, own.tolist(), strict=True)
        if camera.lens.contains(np.array(pixel)) and rng.random() < 0.9
    }
    write_targets(folder / "wand.csv", Targets(dict.fromkeys(names), clicks_px))
    save_lenses({camera.name: camera.lens for camera in rig}, folder / "intrinsics.toml")


@pytest.mark.parametrize(("cameras", "seed"), [(2, 0), (3, 1), (4, 2), (8, 3)])
def test_a_wand_gives_a_metric_upright_rig(run, tmp_path, cameras, seed):
    waved(rig := ring_rig(cameras, seed=seed), tmp_path, seed=seed)
    assert "wand" in run("calibrate", "--targets", "wand.csv", "--wand", "50cm").out
    found = mocap.load_rig("calibration.toml")
    assert found.span_m == pytest.approx(rig.span_m, rel=0.004)
    assert found.cameras[0].rotation[1, 2] < -0.7
    if cameras > 2:
        assert similarity(found.centres_m, rig.centres_m)(found.centres_m) == pytest.approx(rig.centres_m, abs=0.01)


@pytest.mark.parametrize(("changes", "message"), [({"places": 5}, "needs 8"), ({"stretch": 0.05}, "length varies")])
def test_too_few_places_and_ends_that_are_no_wand_are_refused(run, tmp_path, changes, message):
    waved(ring_rig(4), tmp_path, **changes)
    assert message in run("calibrate", "--targets", "wand.csv", "--wand", "0.5m", code=1).err
