"""Each frame of these videos shows its own number, as bars."""

import random
import shutil
import subprocess

import av
import numpy as np
import pytest

import mocap
from mocap.formats.poses2d.alphapose import write_alphapose
from mocap.formats.video import BrokenVideo, Player, decode, frame_times, read_video_facts
from tests.helpers import write_video

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not on the PATH")

BARS = "nullsrc=s=128x64:r=30:d=3,geq=lum='if(bitand(N,pow(2,floor(X/16))),220,30)':cb=128:cr=128"
DROP = ["-vf", "select='not(between(n,20,25))'", "-fps_mode", "vfr"]
COPY = ["-c", "copy"]
OPEN_GOP = ["-c:v", "libx264", "-x264-params", "open-gop=1:keyint=16:scenecut=0:b-adapt=0"]
ALL, KEPT = list(range(90)), [*range(20), *range(26, 90)]


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *arguments], check=True)
    return arguments[-1]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    plain = ffmpeg("-f", "lavfi", "-i", BARS, "-pix_fmt", "yuv420p", "-g", "15", folder / "plain.mp4")
    ffmpeg("-i", plain, *OPEN_GOP, folder / "open.mp4")
    ffmpeg("-i", plain, "-c:v", "mpeg4", "-bf", "2", "-g", "16", "-q:v", "2", folder / "mpeg4.mp4")
    ffmpeg("-i", plain, *DROP, folder / "dropped.mp4")
    return folder


def shown(image):
    return sum(int(np.mean(image[32, 8 + 16 * bit]) > 128) << bit for bit in range(8))


def assert_shows(path, numbers):
    """Decoding, playing and the times all agree."""
    assert [(index, shown(image)) for index, image in decode(path, range(99))] == list(enumerate(numbers))
    np.testing.assert_allclose(frame_times(path), (np.array(numbers) - numbers[0]) / 30, atol=1e-9)
    facts, player = read_video_facts(path), Player(path)
    assert (facts.fps, facts.times_s is None) == (30, np.ptp(numbers) == len(numbers) - 1)
    order = random.Random(0).sample(range(len(numbers)), len(numbers))
    assert [shown(player(index)) for index in order] == [numbers[index] for index in order]


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm", "avi"])
def test_dropped_frames_shift_no_later_one(sources, tmp_path, suffix):
    assert_shows(ffmpeg("-i", sources / "plain.mp4", *DROP, tmp_path / f"a.{suffix}"), KEPT)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mov", "mkv", "avi"])
@pytest.mark.parametrize(("source", "numbers"), [("plain", ALL), ("open", ALL), ("dropped", KEPT)])
def test_a_copy_in_another_container_has_the_same_frames(sources, tmp_path, source, numbers, suffix):
    assert_shows(ffmpeg("-i", sources / f"{source}.mp4", *COPY, tmp_path / f"a.{suffix}"), numbers)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
@pytest.mark.parametrize(("source", "key_frame"), [("open", 32), ("mpeg4", 33)])
def test_a_cut_in_an_open_gop_begins_with_its_first_picture(sources, tmp_path, source, key_frame, suffix):
    path = ffmpeg("-ss", "1.2", "-i", sources / f"{source}.mp4", *COPY, tmp_path / f"a.{suffix}")
    assert_shows(path, ALL[36 if suffix == "mp4" else key_frame :])  # Only MP4 has an edit list.


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_copy_of_an_avi_has_only_decoding_times(sources, tmp_path, suffix):
    avi = ffmpeg("-i", sources / "open.mp4", *COPY, "-r", "30", tmp_path / "a.avi")
    assert_shows(ffmpeg("-fflags", "+genpts", "-i", avi, *COPY, tmp_path / f"a.{suffix}"), ALL)


@needs_ffmpeg
def test_a_cut_at_the_end_may_lose_frames_before_the_last(sources, tmp_path):
    path = ffmpeg("-i", sources / "open.mp4", "-frames:v", "22", *COPY, tmp_path / "a.mp4")
    assert_shows(path, [*range(21), 24])


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("latin1.mp4", [*COPY, "-metadata:s:v", b"handler_name=\xce\xe1"]),
        ("late.mkv", [*COPY, "-output_ts_offset", "5"]),
        ("fragmented.mp4", [*COPY, "-movflags", "frag_keyframe+empty_moov"]),
        ("sound.avi", ["-f", "lavfi", "-i", "sine=d=6", "-c:v", "mpeg4"]),
        ("sound.mkv", ["-f", "lavfi", "-i", "sine=d=6", "-c:v", "copy"]),
    ],
)
def test_whole_videos_are_whole(sources, tmp_path, name, options):
    assert_shows(ffmpeg("-i", sources / "plain.mp4", *options, tmp_path / name), ALL)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp4", "avi"])
def test_a_video_that_ends_between_two_packets_is_cut_off(sources, tmp_path, suffix):
    path = ffmpeg("-i", sources / "plain.mp4", *COPY, "-movflags", "faststart", tmp_path / f"a.{suffix}")
    with av.open(str(path)) as container:
        end = [packet.pos + packet.size for packet in container.demux() if packet.size][74]
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(BrokenVideo, match="cut off at frame 75"):
        list(decode(path, ()))


@needs_ffmpeg
def test_a_bare_stream_is_refused(sources, tmp_path):
    with pytest.raises(BrokenVideo, match="frames have no times"):
        read_video_facts(ffmpeg("-i", sources / "plain.mp4", *COPY, "-f", "h264", tmp_path / "a.mp4"))


def dropping(folder, suffix=".mkv"):
    """cam00 loses frames 20 to 25, so its later ones have lower numbers."""
    kept = np.r_[:20, 26:60]
    write_video(
        folder / "videos" / f"cam00{suffix}", (1280, 960), times_ms=np.round(kept * 1000 / 30).astype(int).tolist()
    )
    for name in ("cam01", "cam02", "cam03"):
        write_video(folder / "videos" / f"{name}{suffix}", (1280, 960), frames=60)
    return kept


@pytest.mark.parametrize("settings", ["", "fps = 30"])
def test_a_scene_keeps_every_instant_when_a_camera_drops_frames(folder, walk, settings):
    kept, seen = dropping(folder), walk[0].detections["cam00"]
    counts, keypoints = seen.take(kept)
    renumbered = mocap.Detections.gather([(np.arange(len(kept)).repeat(counts), keypoints)])
    write_alphapose(folder / "poses2d" / "cam00.json", renumbered)
    (folder / "scene.toml").write_text(settings)
    scene = mocap.load_scene(folder)
    np.testing.assert_allclose(scene.timeline.times_s, np.arange(60) / 30, atol=1e-3)
    np.testing.assert_array_equal(scene.own_frames("cam00", [19, 22, 26, 59]), [19, np.nan, 20, 53])
    assert "The video of cam00 drops frames" in scene.notes[0]


def test_poses_of_images_with_the_dropped_frames_filled_in_need_the_rate_stated(folder):
    dropping(folder)
    assert "its frames are taken as 30 a second, as stated" in mocap.load_scene(folder).notes[0]
    (folder / "scene.toml").unlink()
    with pytest.raises(mocap.InputError, match=r"2D poses in frame 54.*state the fps"):
        mocap.load_scene(folder)
