"""What users have stored must keep opening, and keep its meaning."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import radar_pose
from radar_pose.networks.build import build_network
from radar_pose.networks.recipes import RECIPES
from radar_pose.pipeline.pictures import draw_heatmaps
from radar_pose.training.examples import design_for


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A tiny simulated set, and runs on it whose weights are rounded so that they pack small."""
    folder = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/stored/radar_v1.tar.xz", folder, filter="data")
    return folder


def test_settings_and_placement(stored):
    radar, placement = radar_pose.load_radar(stored / "radar.toml"), radar_pose.load_placement(stored / "radar.toml")
    assert (radar.shape, radar.crossed, radar.simulated, radar.start_hz) == ((8, 8, 16), "clockwise", True, 60.6e9)
    assert placement.to_radar(np.array([1.0, 3.0, 3.0])) == pytest.approx([1, 0, 0], abs=1e-5)
    assert placement.offsets_s == {"walk": {"azimuth": 0.5, "elevation": 0.25}}


def test_heatmaps(stored):
    draw_heatmaps(stored / "heatmaps.h5", stored / "a.png", "stored")
    with h5py.File(stored / "heatmaps.h5") as file:
        assert file["range_azimuth"].shape[1:] == (len(file["range_m"]), len(file["azimuth_deg"]))


@pytest.mark.parametrize("model", ["limbnet", "limbnet-points", "densenet40"])
def test_runs_give_the_poses_that_they_gave(stored, model):
    found = radar_pose.evaluate(radar_pose.load_run(stored / model))
    assert found.found_m == pytest.approx(np.load(stored / f"{model}.npy"), abs=2e-3)


def test_every_network_keeps_the_names_and_shapes_of_its_weights(stored):
    dataset = radar_pose.open_dataset(stored)
    for model, shapes in json.loads((stored / "shapes.json").read_text()).items():
        network = build_network(design_for(RECIPES[model], dataset, dataset.splits[:1]))
        assert {name: list(each.shape) for name, each in network.state_dict().items()} == shapes
