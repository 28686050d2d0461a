"""Offsets and crops that scene.toml states."""

from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap.model.corrections import Correction, corrected
from mocap.simulate.faults import edited, renumbered
from mocap.simulate.scene import write_scene
from tests.helpers import write_video

CROP = "crop.cam01 = [160, 120, 960, 540]\n"


def loaded(folder, settings):
    (folder / "scene.toml").write_text(settings)
    return mocap.load_scene(folder)


@pytest.mark.parametrize("line", ["offset_s.cam01 = 0.4", "offset_frames.cam01 = 12"])
def test_a_stated_offset_has_the_sign_of_the_check(walk, folder, line):
    write_scene(folder, renumbered(walk[0], "cam01", 12))
    scene = loaded(folder, line)
    assert scene.stated_clocks == {"cam01"}
    np.testing.assert_allclose(scene.chunk(slice(40)).keypoints, walk[0].chunk(slice(40)).keypoints, atol=0.01)
    assert mocap.load_scene(folder, cameras=["cam00", "cam02"]).stated_clocks == set()


def test_offsets_add_up(folder):
    (folder / "corrections.toml").write_text("cameras.cam01.offset_s = 0.1")
    scene = loaded(folder, "offset_frames.cam01 = 12")
    assert scene.timeline.own_frames("cam01")[:2].tolist() == [15, 16]
    again = corrected(scene.clip(slice(10, 20)), {"cam01": Correction(offset_s=-0.2)})
    assert again.timeline.own_frames("cam01")[0] == 10 + 12 + 3 - 6


@pytest.mark.parametrize(("scale", "more"), [(1, ""), (2, "image_size.cam01 = [1920, 1080]")])
def test_a_crop_gives_the_calibrated_rays(walk, folder, scale, more):
    def crop(frame, keypoints):
        keypoints[..., :2] = (keypoints[..., :2] - [160, 120] + 0.5) * scale - 0.5

    write_scene(folder, edited(walk[0], crop, ["cam01"]))
    write_video(folder / "videos/cam01.mp4", (960 * scale, 540 * scale))
    scene = loaded(folder, CROP + more)
    found, true = (each.rig["cam01"].rays(each.detections["cam01"].sample(20)[..., :2]) for each in (scene, walk[0]))
    np.testing.assert_allclose(found, true, atol=1e-4)
    assert scene.stated_sizes_px == {"cam01": (960 * scale, 540 * scale)}


def test_stated_sizes_are_those_of_the_detections(walk, folder):
    write_video(folder / "videos/cam00.mp4", (1280, 968))
    write_video(folder / "videos/cam02.mp4", (1280, 960))
    scene = loaded(folder, "image_size.cam02 = [640, 480]")
    assert scene.stated_sizes_px == {"cam00": (1280, 960), "cam02": (640, 480)}
    turned = replace(walk[0], stated_sizes_px={"cam01": (960, 1280)})
    assert corrected(turned, {"cam01": Correction(quarter_turns=1)}).stated_sizes_px == {"cam01": (1280, 960)}


@pytest.mark.parametrize(
    ("settings", "video_px", "message"),
    [
        ("offset_s = 0.4", None, "offset_s names no camera. Write it like offset_s.cam1"),
        ("offset_s.cam9 = 0.4", None, "no camera 'cam9'"),
        ("offset_s.cam01 = nan", None, "offset_s"),
        ("offset_s.cam01 = 12", None, "camera cam01 outside the recording"),
        ("offset_s.cam01 = 0.4\noffset_frames.cam01 = 12", None, "both offset_s and offset_frames"),
        ("crop.cam01 = [160, 120, 1280, 960]", None, "beyond the calibrated 1280x960"),
        ("crop.cam01 = [960, 540]", None, "crop"),
        (CROP + "image_size.cam01 = [640, 480]", None, "not the shape of its crop"),
        (CROP, (1280, 960), r"video is 1280x960 but its crop is 960x540. Correct the crop\."),
        (CROP, (640, 360), r'add image_size."cam01" = \[640, 360\]'),
    ],
)
def test_wrong_statements_are_refused(folder, settings, video_px, message):
    if video_px:
        write_video(folder / "videos/cam01.mp4", video_px)
    with pytest.raises(mocap.InputError, match=f"scene.toml.*{message}"):
        loaded(folder, settings)


def test_a_video_of_another_shape_is_offered_a_crop(folder):
    write_video(folder / "videos/cam01.mp4", (960, 540))
    with pytest.raises(mocap.InputError, match=r'add crop."cam01" = \[LEFT'):
        mocap.load_scene(folder)
