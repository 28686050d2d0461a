"""Files that ended in a traceback, most of them found by tools/fuzz."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import mocap
from mocap import InputError
from mocap.formats.poses2d.read import read_poses2d
from mocap.formats.poses3d.files import load_truth
from tests.formats.test_poses2d import JOINTS, SEEN, sleap


@pytest.mark.parametrize("bodies", [[], [{"id": 0, "joints19": [0, 0, 0, -1] * 19}]])
def test_panoptic_truth_that_holds_nobody(tmp_path, bodies):
    (tmp_path / "body3DScene_00000001.json").write_text(json.dumps({"bodies": bodies}))
    with pytest.raises(InputError, match="holds no confident joint"):
        load_truth(tmp_path)


@pytest.mark.parametrize("encoding", ["unheard-of", "shift_jis", "hex"])
def test_xml_of_an_unknown_encoding(tmp_path, encoding):
    (tmp_path / "a.qca.txt").write_text(f'<?xml version="1.0" encoding="{encoding}"?><calibration/>')
    with pytest.raises(InputError, match=r"a\.qca\.txt: is not valid XML"):
        mocap.load_rig(tmp_path / "a.qca.txt")


def test_a_toml_number_of_thousands_of_digits(tmp_path):
    (tmp_path / "a.toml").write_text("version = " + "9" * 5000)
    with pytest.raises(InputError, match="not valid TOML"):
        mocap.load_rig(tmp_path / "a.toml")


@pytest.mark.parametrize("value", [0, "text", np.zeros((7, 1)), h5py.Empty("f")], ids=["0", "text", "shape", "empty"])
@pytest.mark.parametrize("name", ["frame", "points_m", "tracks", "point_scores", "node_names"])
def test_an_hdf5_dataset_of_another_kind(tmp_path, name, value):
    path, read = tmp_path / "a.h5", mocap.load_poses if name in ("frame", "points_m") else read_poses2d
    if read is read_poses2d:
        sleap(path, SEEN, JOINTS)
    else:
        shutil.copyfile(Path(__file__).parent / "stored" / "poses3d_v1.h5", path)
    with h5py.File(path, "r+") as file:
        del file[name]
        file[name] = value
    with pytest.raises(InputError, match=rf"a\.h5: is damaged.*{name}"):
        read(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [("scene.toml", "fps = 1e-320"), ("poses2d/cam00.timestamps.csv", "frame,time_s\n0,0\n1,1e-320\n2,0.04\n3,0.08\n")],
)
def test_times_too_small_to_divide_by_are_refused(run, folder, name, text):
    (folder / name).write_text(text)
    assert name in run("triangulate", folder, code=1).err
