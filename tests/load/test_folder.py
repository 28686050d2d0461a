import shutil

import numpy as np
import pytest

import mocap
from mocap import InputError
from mocap.model.detections import SpilledKeypoints
from tests.helpers import assert_same_poses


def test_the_environments_calibration_serves_unless_the_scene_has_its_own(folder, walk, monkeypatch):
    mocap.save_rig(walk[0].rig.scaled(1.01), folder.parent / "calibration.toml")
    assert mocap.load_scene(folder).rig.span_m == pytest.approx(walk[0].rig.span_m)
    (folder / "calibration.toml").unlink()
    monkeypatch.chdir(folder)
    assert mocap.load_scene(".").rig.span_m == pytest.approx(1.01 * walk[0].rig.span_m)


def test_cameras_are_joined_by_name_whatever_their_order(folder, walk):
    before = mocap.reconstruct(mocap.load_scene(folder))
    mocap.save_rig(mocap.Rig(walk[0].rig.cameras[::-1]), folder / "calibration.toml")
    for old, new in (("cam00", "CAM00"), ("cam01", "results_cam01"), ("cam02", "cam02DLC_resnet50")):
        (folder / "poses2d" / f"{old}.json").rename(folder / "poses2d" / f"{new}.json")
    for litter in (".DS_Store", "._cam03.json", "notes.txt"):
        (folder / "poses2d" / litter).write_text("x")
    assert_same_poses(mocap.reconstruct(mocap.load_scene(folder)), before)


def test_a_camera_without_poses_or_people_is_noted(folder):
    (folder / "poses2d" / "cam00.json").unlink()
    (folder / "poses2d" / "cam01.json").write_text("[]")
    scene = mocap.load_scene(folder)
    assert scene.notes == ("No 2D poses were found for cam00.", "Camera cam01 saw nobody.")
    assert len(mocap.reconstruct(scene).people) == 2


def test_long_recordings_are_kept_on_disk_with_the_same_result(folder, monkeypatch):
    before = mocap.reconstruct(mocap.load_scene(folder))
    monkeypatch.setattr("mocap.model.detections._SPILL_BYTES", 5000)
    monkeypatch.setattr("mocap.formats.poses2d.keypoint_json._BATCH", 16)
    scene = mocap.load_scene(folder)
    assert isinstance(scene.detections["cam00"].keypoints, SpilledKeypoints)
    assert_same_poses(mocap.reconstruct(scene), before)


def test_chunks_cover_every_frame_once(walk):
    chunks = list(walk[0].chunks(keypoints=1000))
    assert len(chunks) > 5
    np.testing.assert_array_equal(np.concatenate([chunk.frames for chunk in chunks]), np.arange(60))
    assert sum(len(chunk.keypoints) for chunk in chunks) == sum(map(len, walk[0].detections.values()))


def cut(path):
    path.write_bytes(path.read_bytes()[:-500])


FAULTS = {
    "wrong name": (lambda f: (f / "poses2d/cam01.json").rename(f / "poses2d/left.json"), "left.json.*cam00, cam01"),
    "similar name": (lambda f: (f / "poses2d/cam01.json").rename(f / "poses2d/cam011.json"), "cam011.json"),
    "twice": (
        lambda f: shutil.copy(f / "poses2d/cam01.json", f / "poses2d/cam01_old.json"),
        "both belong to camera cam01",
    ),
    "cut off": (lambda f: cut(f / "poses2d/cam02.json"), "cam02.json: the JSON is cut off.*Copy"),
    "empty file": (lambda f: (f / "poses2d/cam02.json").write_text(""), "cam02.json: is empty"),
    "no poses": (lambda f: shutil.rmtree(f / "poses2d"), "has no 2D poses. Run `mocap detect`"),
    "nobody": (lambda f: [p.write_text("[]") for p in f.glob("poses2d/*")], "hold nobody"),
    "one camera": (lambda f: [p.unlink() for p in f.glob("poses2d/cam0[123]*")], "single camera, cam00"),
    "no calibration": (lambda f: (f / "calibration.toml").unlink(), "has no calibration.toml"),
    "no folder": (shutil.rmtree, "is no folder"),
    "typo": (lambda f: (f / "scene.toml").write_text("fsp = 30"), "scene.toml: 'fsp' is no setting"),
    "bad rate": (lambda f: (f / "scene.toml").write_text("fps = -3"), "scene.toml.*fps"),
    "rate of nobody": (
        lambda f: (f / "scene.toml").write_text("fps.cam9 = 3"),
        "scene.toml: there is no camera 'cam9'",
    ),
    "bad skeleton": (lambda f: (f / "scene.toml").write_text('skeleton = "x"'), "scene.toml: there is no skeleton 'x'"),
    "newer": (lambda f: (f / "scene.toml").write_text("version = 2"), "Upgrade mocap"),
    "bad video": (
        lambda f: [(f / "videos").mkdir(), (f / "videos/cam00.mp4").write_text("x")],
        "cam00.mp4: is damaged",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_scenes_get_a_message(folder, fault):
    spoil, message = FAULTS[fault]
    spoil(folder)
    with pytest.raises(InputError, match=message):
        mocap.load_scene(folder)
