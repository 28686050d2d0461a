import re
import subprocess
import sys

import cv2
import numpy as np
import pytest

import mocap
from mocap import InputError
from mocap.formats.calibration.opencv_yaml import write_easymocap
from mocap.formats.calibration.read import read_calibration
from mocap.simulate.rig import ring_rig
from tests.helpers import assert_same_poses, write_video

MATRIX = [[900.5, 0, 640], [0, 901, 480], [0, 0, 1]]
OLD = """%YAML:1.0
calibration_Time: "it\\'s 20:44"
image_Width: 1280
image_Height:960
# flags:  +fix_aspectRatio
Camera_Matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data:[ 9.005e+002, 0., 640., 0.,
       9.01e+002, 480., 0., 0., 1. ]
Distortion_Coefficients: !!opencv-matrix
   rows: 4
   cols: 1
   dt: d
   data: [ -1.e-01, 0., 0., 0. ]
errors: [ .Nan, { x:1, y:2 } ]
"""


@pytest.fixture
def easymocap(folder, walk):
    """As EasyMocap leaves it: a lens that was never placed, and no sizes."""
    write_easymocap(folder, ring_rig(5))
    spare = re.search(r"K_cam04.*", (folder / "intri.yml").read_text(), re.DOTALL)[0]
    write_easymocap(folder, walk[0].rig)
    text = (folder / "intri.yml").read_text().replace("names:\n", 'names:\n  - "cam04"\n') + spare
    (folder / "intri.yml").write_text(re.sub(r"[HW]_cam.*\n", "", text))
    return folder / "intri.yml"


def test_the_placed_cameras_are_used_at_their_videos_size(folder, easymocap):
    expected = mocap.reconstruct(mocap.load_scene(folder))
    assert "image size of cam00, cam01, cam02, cam03 is taken as" in mocap.load_scene(folder, easymocap).notes[0]
    for index in range(4):
        write_video(folder / "videos" / f"cam0{index}.mp4", (1280, 960))
    scene = mocap.load_scene(folder, easymocap)
    assert ([camera.lens.size_px for camera in scene.rig], scene.notes) == ([(1280, 960)] * 4, ())
    assert_same_poses(mocap.reconstruct(scene), expected, atol=1e-6)


def test_a_stated_size_does_not_rescale_a_lens_that_has_none(folder, easymocap, walk):
    (folder / "scene.toml").write_text("image_size = [1280, 960]")
    for camera in mocap.load_scene(folder, easymocap).rig:
        np.testing.assert_array_equal(camera.lens.matrix, walk[0].rig[camera.name].lens.matrix)


def test_a_video_that_the_principal_point_rules_out_is_refused(folder, easymocap):
    write_video(folder / "videos" / "cam01.mp4", (640, 480))
    with pytest.raises(InputError, match=r"camera cam01: .*no image size.*640x480.*convert --image-size"):
        mocap.load_scene(folder, easymocap)


def test_a_camera_that_was_not_placed_cannot_be_used(folder, easymocap, run):
    assert "cam04" in run("convert", easymocap, "--json")["notes"][1]
    (folder / "poses2d" / "cam03.json").rename(folder / "poses2d" / "cam04.json")
    with pytest.raises(InputError, match=r"camera cam04 has a lens but no rotation.*cam04\.json"):
        mocap.load_scene(folder, easymocap)


def test_what_opencv_writes_and_wrote(tmp_path):
    storage = cv2.FileStorage(str(tmp_path / "new.yml"), cv2.FILE_STORAGE_WRITE)
    values = {"image_width": 1280, "image_height": 960, "time": "it's 20:44", "camera_matrix": np.array(MATRIX)}
    for key, value in (values | {"distortion_coefficients": np.array([-0.1, 0, 0, 0])}).items():
        storage.write(key, value)
    storage.release()
    (tmp_path / "old.yml").write_text(OLD)
    for name in ("new", "old"):
        lens = read_calibration(tmp_path / f"{name}.yml").lenses[name]
        assert (lens.size_px, lens.matrix.tolist(), lens.distortions[0]) == ((1280, 960), MATRIX, -0.1)


@pytest.mark.parametrize("line", ["fisheye_model: 1", "distortion_model: equidistant"])
def test_a_fisheye_is_not_taken_for_a_pinhole(tmp_path, line):
    (tmp_path / "a.yml").write_text(OLD + line)
    assert read_calibration(tmp_path / "a.yml").lenses["a"].fisheye


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rows: 3", "rows: 2147483647", "data of camera_matrix"),
        ("640.", "!!python/object/apply:os.getpid []", "data of camera_matrix"),
        ("1. ]", "1.", "not valid YAML at line 1[23]"),
        ("1280", "wide", "image_width must be a number"),
        ("errors", "distortion_model: double_sphere\nerrors", "distortion_model"),
    ],
)
def test_damage_is_named(tmp_path, old, new, message):
    (tmp_path / "a.yml").write_text(OLD.replace(old, new, 1))
    with pytest.raises(InputError, match=f"a.yml: .*{message}"):
        read_calibration(tmp_path / "a.yml")


def test_opencv_is_not_needed(easymocap):
    code = "import mocap, sys; mocap.load_rig(sys.argv[1]); print('cv2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, easymocap], text=True) == "False\n"
