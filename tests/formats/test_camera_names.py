import numpy as np
import pytest

import mocap
from mocap import InputError
from mocap.formats.calibration.footage import find_footage, find_stills, unused_footage
from mocap.formats.camera_names import camera_of
from mocap.formats.scene.scene_folder import list_videos, poses2d_of
from mocap.formats.scene.timestamps import write_timestamps
from mocap.model.timeline import Clock
from mocap.pipeline.board_search import shared_frames
from tests.helpers import write_video


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    ("name", "camera"),
    [("walk_CAM1", "cam1"), ("cam1_top_2", "cam1_top"), ("cam10", None), ("cam1_cam2", None), ("cam2DLC_cam1", "cam2")],
)
def test_the_rule(name, camera):
    assert camera_of(name, ["cam1", "cam1_top", "cam2"]) == camera


def test_a_video_is_joined_as_2d_poses_are(folder):
    (folder / "scene.toml").unlink()
    for index in range(4):
        write_video(folder / "videos" / f"walk_CAM0{index}.mp4", (1280, 960), 50)
    assert (mocap.load_scene(folder).timeline.fps, list(list_videos(folder))) == (50, [f"cam0{n}" for n in range(4)])


def test_every_file_that_is_passed_over_is_named(folder, caplog):
    write_video(folder / "videos" / "cam00.mp4", (1280, 960))
    touch(folder, "videos/cam00_overlay.mp4", "videos/cam01.mts", "videos/GX010042.mp4", "poses2d/cam03.npy")
    (note,) = mocap.load_scene(folder).notes
    assert "poses2d/cam03.npy, videos/GX010042.mp4, videos/cam00_overlay.mp4, videos/cam01.mts." in note
    assert list(list_videos(folder)) == ["GX010042", "cam00"]
    assert "videos/cam00_overlay.mp4, videos/cam01.mts." in caplog.text


@pytest.mark.parametrize("names", [("cam00.mp4", "cam00.mov"), ("cam00_a.mp4", "cam00_b.mp4")])
def test_two_videos_of_a_camera_are_refused(folder, names):
    touch(folder / "videos", *names)
    with pytest.raises(InputError, match="both belong to camera cam00"):
        mocap.load_scene(folder)


def test_a_camera_does_not_claim_the_poses_of_one_with_a_longer_name(tmp_path):
    touch(tmp_path, "videos/a.mp4", "videos/a_top.mp4", "poses2d/a_top.json", "poses2d/results_a.json")
    assert [path.name for path in poses2d_of(tmp_path / "poses2d", "a")] == ["results_a.json"]


def test_pictures_of_targets(tmp_path):
    touch(tmp_path / "target_images", "IMG_Left.jpg", "left.mp4", "right.png", "top.heic")
    stills = find_stills(tmp_path, ["left", "right"])
    assert {name: each.paths[0].name for name, each in stills.items()} == {"left": "IMG_Left.jpg", "right": "right.png"}
    assert "Not used: left.mp4, top.heic." in unused_footage(tmp_path / "target_images", stills.values())[0]
    touch(tmp_path / "target_images", "right.jpg")
    with pytest.raises(InputError, match="both belong to camera right"):
        find_stills(tmp_path)


def test_board_footage(tmp_path):
    touch(tmp_path, "board_Left.mp4", "right/1.png", "right/2.png", "right/3.heic", "top/a.mp4", "top/b.mp4", "x.png")
    footage = find_footage(tmp_path, ["left", "right", "top"])
    assert list(footage) == ["left", "right"]
    assert "Not used: right/3.heic, top, x.png." in unused_footage(tmp_path, footage.values())[0]


def test_timestamps_of_board_videos(tmp_path, caplog):
    for name in ("a", "b"):
        write_video(tmp_path / f"{name}.mp4", (64, 48), frames=4)
    write_timestamps(tmp_path / "A.timestamps.csv", Clock(np.arange(4), np.arange(4) / 30))
    assert shared_frames(find_footage(tmp_path), None)["b"] == {0: 0, 1: 1, 2: 2, 3: 3}
    assert "A.timestamps.csv is not used, since b has no timestamps" in caplog.text
    write_timestamps(tmp_path / "take_b.timestamps.csv", Clock(np.arange(4), np.arange(2, 6) / 30))
    assert shared_frames(find_footage(tmp_path), None)["b"] == {0: 2, 1: 3}
