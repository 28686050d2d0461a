import json
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest

import mocap
from mocap import InputError
from mocap.depth.formats.find import find_footage as find_depth
from mocap.depth.formats.images import Hints
from mocap.formats.calibration.footage import find_footage
from mocap.formats.frame_names import name_frames
from mocap.formats.poses2d.read import read_poses2d
from mocap.pipeline.board_search import shared_frames

# Through midnight, with jitter, and with one on a whole second.
SECONDS = np.round(np.arange(150) * 0.05 + np.random.default_rng(0).uniform(0, 0.01, 150) * (np.arange(150) > 0), 3)
INSTANTS = [datetime(2024, 2, 29, 23, 59, 57, tzinfo=UTC) + timedelta(seconds=each) for each in SECONDS]

STYLES = {
    "mvor": lambda t: f"{t:%Y-%m-%dT%H_%M_%S.%f}.png",
    "str": lambda t: f"{t.replace(tzinfo=None)}.png",
    "iso": lambda t: f"cam1_{t.isoformat()}.jpg",
    "ms": lambda t: f"{t:%Y-%m-%d_%H-%M-%S-%f}"[:-3] + "_keypoints.json",
    "compact": lambda t: f"IMG_{t:%Y%m%d_%H%M%S_%f}_cam2.jpg",
    "pixel": lambda t: f"PXL_{t:%Y%m%d_%H%M%S%f}"[:-3] + ".jpg",
    "digits": lambda t: f"{t:%Y%m%d%H%M%S%f}.jpg",
    "vlc": lambda t: f"vlcsnap-{t:%Y-%m-%d-%Hh%Mm%Ss%f}"[:-3] + ".png",
    "day first": lambda t: f"{t:%d.%m.%Y %H.%M.%S.%f}.jpg",
    "unpadded": lambda t: f"{t.year}_{t.month}_{t.day}_{t.hour}_{t.minute}_{t.second}_{t.microsecond}.jpg",
    "time alone": lambda t: f"{t:%H-%M-%S.%f}.jpg",
    "unix": lambda t: f"{t.timestamp():.6f}.png",
    "time.time": lambda t: f"{t.timestamp()}.png",
    "unix ms": lambda t: f"{round(t.timestamp() * 1e3)}.jpg",
    "unix ns": lambda t: f"{round(t.timestamp() * 1e3)}000000.png",
    "ros": lambda t: f"{int(t.timestamp())}.{t.microsecond * 1000}.png",
    "realsense": lambda t: f"a_Color_{t.timestamp() * 1e3:.0f}.00024414062500.png",
    "counter first": lambda t: f"{INSTANTS.index(t):06}_{t.timestamp():.3f}.jpg",
    "elapsed": lambda t: f"t{(t - INSTANTS[0]).total_seconds():.3f}.jpg",
}


@pytest.mark.parametrize("style", STYLES)
def test_names_that_are_times(style):
    order = np.random.default_rng(1).permutation(150)
    found = name_frames([STYLES[style](INSTANTS[index]) for index in order])
    assert found.numbers == order.tolist()
    np.testing.assert_allclose(found.times_s - found.times_s[0], SECONDS, atol=1e-5)


def test_photographs_have_only_whole_seconds():
    found = name_frames(["IMG_20240301_100058.jpg", "IMG_20240301_100103.jpg", "IMG_20240301_100001.jpg"])
    assert (found.numbers, np.diff(found.times_s).tolist()) == ([1, 2, 0], [57, 5])


@pytest.mark.parametrize("numbers", [range(45), range(100, 1500), range(0, 3000, 30)], ids=str)
@pytest.mark.parametrize(
    "style",
    [
        lambda n: f"2024-03-01 10-00-00_{n:012}_keypoints.json",
        lambda n: f"2024-03-01_10-00-00_{n:06}.jpg",
        lambda n: f"20240301_100000.{n:04}.json",
        lambda n: f"2024-03-01_10-{n // 1800:02}-{n // 30 % 60:02}_{n}.jpg",
        lambda n: f"{1709287200 + n / 30:.3f}_{n}.jpg",
        lambda n: f"1709287200_{n:06}.jpg",
        lambda n: f"20240301_{n:06}.jpg",
        lambda n: f"00_16_{n:08}.jpg",
        lambda n: f"cam01.{n:04}.json",
        lambda n: f"take{n // 100}_{n}.png",
    ],
)
def test_a_counter_beside_a_date_is_the_frame(style, numbers):
    assert name_frames([style(number) for number in numbers]) == (list(numbers), None)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([f"2024-03-01_10-00-{n // 30:02}_{n % 30:02}.jpg" for n in range(90)], "both frame 0"),
        ([f"shot{n // 20}_{n * 49_999 % 10**6}.jpg" for n in range(90)], "order is unknown"),
        (["a_1709287200.25.jpg", "b_1709287200.25.jpg", "a_1709287201.05.jpg"], "of one instant"),
    ],
)
def test_names_that_give_no_order_are_refused(names, message):
    with pytest.raises(InputError, match=message):
        name_frames(names)


def test_every_format_that_names_its_images(tmp_path):
    names, person = [STYLES["mvor"](each) for each in INSTANTS[:60]], {"pose_keypoints_2d": [1, 2, 1]}
    (tmp_path / "list").write_text(json.dumps([{"image_id": name, "keypoints": [1, 2, 1]} for name in names]))
    (tmp_path / "open").write_text(json.dumps({name: {"people": [person]} for name in names}))
    rows = "".join(f"labeled-data/v1/{name},1,2\n" for name in names)
    (tmp_path / "labels").write_text("scorer,me,me\nbodyparts,nose,nose\ncoords,x,y\n" + rows)
    (tmp_path / "folder").mkdir()
    for name in names:
        (tmp_path / "folder" / name.replace(".png", "_keypoints.json")).write_text(json.dumps({"people": [person]}))
    for path in tmp_path.iterdir():
        found = read_poses2d(path)
        assert found.detections.frame.tolist() == list(range(60)), path
        np.testing.assert_allclose(found.times_s - INSTANTS[0].timestamp(), SECONDS[:60], atol=1e-5)


def rename_images(path, absent=()):
    records = [each for each in json.loads(path.read_text()) if int(each["image_id"][:-4]) not in absent]
    path.write_text(json.dumps([r | {"image_id": STYLES["mvor"](INSTANTS[int(r["image_id"][:-4])])} for r in records]))


def test_a_scene_is_joined_by_those_times_though_each_camera_lacks_some(folder, walk):
    for index, path in enumerate(sorted(folder.glob("poses2d/*"))):
        rename_images(path, range(10 * index, 10 * index + 8))
    poses = mocap.reconstruct(scene := mocap.load_scene(folder))
    np.testing.assert_allclose(scene.timeline.times_s - INSTANTS[0].timestamp(), SECONDS[:60], atol=1e-5)
    assert (len(poses.people), len(poses)) == (2, 120)
    assert np.nanmedian(np.abs(np.sort(poses.dense()[1], 1) - np.sort(walk[1].dense()[1], 1))) < 0.02
    assert "by the time in their images' names" in scene.notes[0]


def test_a_camera_that_seldom_saw_anybody_shows_nobody_in_between(folder):
    for path in folder.glob("poses2d/*"):
        rename_images(path, set(range(60)) - {0, 25, 50} if path.stem == "cam00" else ())
    assert not mocap.load_scene(folder).counts[0, np.r_[2:24, 27:49]].any()


def test_times_and_numbers_do_not_mix(folder):
    rename_images(folder / "poses2d" / "cam01.json")
    with pytest.raises(InputError, match="images of cam01 are named by time"):
        mocap.load_scene(folder)


def test_board_images_pair_by_time(tmp_path):
    shots = {"left": [0, 3.1, 6.3, 9.2], "right": [3.12, 6.31, 9.23]}
    for name, seconds in shots.items():
        for each in seconds:
            (tmp_path / f"{name}_{INSTANTS[0] + timedelta(seconds=each):%Y%m%d_%H%M%S_%f}.png").touch()
    assert shared_frames(find_footage(tmp_path), None) == {
        "left": {0: 0, 1: 1, 2: 2, 3: 3},
        "right": {0: 1, 1: 2, 2: 3},
    }


def test_depth_images_have_those_times(tmp_path):
    for index, instant in enumerate(INSTANTS[:30]):
        cv2.imwrite(str(tmp_path / STYLES["unix"](instant)), np.full((4, 4), 1000 + index, np.uint16))
    (footage,) = find_depth(tmp_path, Hints(focal_px=4))
    assert [image[0, 0] for image in footage.read(np.arange(30))] == list(range(1000, 1030))
    np.testing.assert_allclose(footage.time_s - footage.time_s[0], SECONDS[:30], atol=1e-5)
