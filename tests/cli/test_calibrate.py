import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

import mocap
from mocap.calib.targets.clicks import Targets
from mocap.formats.calibration.calibration_toml import save_lenses
from mocap.formats.calibration.targets_csv import write_targets
from mocap.formats.video import decode
from mocap.simulate.rig import ring_rig
from mocap.simulate.targets import simulate_targets

CALISCOPE_BOARD = "charuco:4x5:54mm:40.5mm:4x4_1000"


@pytest.fixture
def lab(run):
    rig = ring_rig(3)
    rig = mocap.Rig(
        [
            *rig.cameras[:2],
            mocap.Camera("<i>3", *(getattr(rig.cameras[2], n) for n in ("lens", "rotation", "translation_m"))),
        ]
    )
    write_targets(Path("targets.csv"), simulate_targets(rig))
    save_lenses({camera.name: camera.lens for camera in rig}, Path("intrinsics.toml"))
    return rig


def test_the_command_as_the_thesis_types_it(run, lab):
    Path("calibration.toml").write_text("# Mine")
    assert "Good: expect about" in run("calibrate", "--targets", "targets.csv").out
    np.testing.assert_allclose(mocap.load_rig("calibration.toml").select(lab.names).centres_m, lab.centres_m, atol=0.05)
    assert run("calibrate", "--targets", "targets.csv", "--json")["rejected_targets"] == []
    assert [path.read_text() for path in Path().glob("*.bak*")] == ["# Mine"]
    report = Path("calibration.html").read_text()
    assert "&lt;i&gt;3" in report
    assert not any(word in report for word in ("<i>", "http", "<script", "nan"))


def test_a_refusal_writes_nothing(run, lab):
    targets = simulate_targets(lab)
    write_targets(
        Path("targets.csv"), Targets({n: (y, x, z) for n, (x, y, z) in targets.positions_m.items()}, targets.clicks_px)
    )
    assert "left-handed" in run("calibrate", "--targets", "targets.csv", code=1).err
    assert "over the input" in run("calibrate", "--targets", "targets.csv", "-o", "intrinsics.toml", code=1).err
    assert sorted(path.name for path in Path().iterdir()) == ["intrinsics.toml", "targets.csv"]


def test_missing_intrinsics(run, lab):
    save_lenses({"other": lab.cameras[0].lens}, Path("intrinsics.toml"))
    assert "has no camera '<i>3'; it has other" in run("calibrate", "--targets", "targets.csv", code=1).err
    Path("intrinsics.toml").unlink()
    assert "--image-size" in run("calibrate", "--targets", "targets.csv", code=1).err
    assert "focal length of cam00" in run("calibrate", "--targets", "targets.csv", "--image-size", "1280x960").out


@pytest.mark.parametrize(
    ("picture", "advice"),
    [
        ("intrinsics/cam00/{}.png", "give --board SPEC"),
        ("Checkerboard/cam00/{}.png", "`mocap intrinsics Checkerboard --board SPEC --output intrinsics.toml`"),
        ("cam00/{}.png", "`mocap intrinsics . --board SPEC"),
        ("boards/intrinsics.toml", "give --intrinsics boards"),
    ],
)
def test_board_pictures_beside_the_targets_are_pointed_to(run, lab, picture, advice):
    Path(picture).parent.mkdir(parents=True)
    for number in (1, 2):
        Path(picture.format(number)).touch()
    arguments = "calibrate", "--targets", "targets.csv"
    assert run(*arguments, "--json")["warnings"] == []
    Path("intrinsics.toml").unlink()
    assert advice in run(*arguments, code=1).err
    figures = run(*arguments, "--image-size", "1280x960", "--json")
    assert figures["verdict"] != "good"
    assert advice in figures["warnings"][0]
    write_targets(Path("targets.csv"), simulate_targets(lab, 5))
    assert advice in run(*arguments, "--image-size", "1280x960", code=1).err


def test_other_pictures_are_not_taken_for_boards(run, lab):
    Path("intrinsics.toml").unlink()
    for name in ("intrinsics/notes.txt", "walk01/cam00.mp4", "photos/1.jpg", "photos/2.jpg"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    assert run("calibrate", "--targets", "targets.csv", "--image-size", "1280x960", "--json")["warnings"] == []


def test_a_reversed_grid_is_not_good(run, data):
    targets = data.parent / "cases" / "reversed_grid" / "targets.csv"
    if not targets.is_file():
        pytest.skip(f"{targets} is absent")
    figures = run("calibrate", "--targets", targets, "-o", "c.toml", "--json")
    assert figures["verdict"] == "fair"
    assert all(each in figures["warnings"][0] for each in ("symmetric", "off the pattern", "first cam1, cam3"))


def test_treadmill_from_board_images_to_a_steady_subject(run, data):
    shutil.copytree(data / "treadmill" / "intrinsics", "intrinsics", copy_function=shutil.copyfile)
    shutil.copyfile(data / "treadmill" / "targets.csv", "targets.csv")
    assert run("calibrate", "--targets", "targets.csv", "--board", "chessboard:4x7:60mm", "--json")["verdict"] == "good"
    assert Path("intrinsics.html").exists()
    subject = run(
        "triangulate", data / "treadmill" / "detected", "--calibration", "calibration.toml", "-o", "p.h5", "--json"
    )["people"][0]
    assert (subject["frames"], subject["coverage"]) == (100, 1)


@pytest.mark.parametrize(
    ("name", "board", "mrcal_px"),
    [
        ("opencv_stereo", "chessboard:9x6:25mm", 0.188),
        ("pycalib_charuco", "charuco:18x9:20mm:15mm:4x4_250", 0.27),
        ("pycalib_chessboard", "chessboard:10x7:160mm", 0.24),
    ],
)
def test_real_lenses(run, data, name, board, mrcal_px):
    lens = run("intrinsics", data / "calib" / name, "--board", board, "-o", "out", "--json")["cameras"][0]
    assert lens["rms_px"] < 1.05 * mrcal_px
    assert lens["dropped_corners"] < 0.015 * lens["corners"]


@pytest.mark.parametrize(
    ("name", "wrong", "right"),
    [
        ("opencv_stereo", "chessboard:10x7:25mm", "chessboard:9x6:25mm"),
        ("opencv_stereo", "chessboard:8x5:25mm", "chessboard:9x6:25mm"),
        ("pycalib_charuco", "charuco:9x18:20mm:15mm:4x4_250", "charuco:18x9:20mm:15mm:4x4_250"),
        ("pycalib_charuco", "charuco:18x9:20mm:15mm:5x5_250", "charuco:18x9:20mm:15mm:4x4_1000"),
    ],
)
def test_a_wrong_board_gets_the_one_that_works(run, data, name, wrong, right):
    Path("cam").mkdir()
    for path in sorted((data / "calib" / name).glob("*.jpg"))[:4]:
        shutil.copyfile(path, f"cam/{path.name}")
    assert f"--board {right}" in run("intrinsics", ".", "--board", wrong, code=1).err


@pytest.mark.parametrize(("name", "caliscope_px"), [("caliscope_4cam", 1.47), ("caliscope_4cam_b", 0.616)])
@pytest.mark.parametrize("own_lenses", [False, True])
def test_real_rigs(run, data, name, caliscope_px, own_lenses):
    lenses = [] if own_lenses else ["--intrinsics", data / "calib" / name / "camera_array.toml"]
    figures = run(
        "calibrate",
        data / "calib" / name / "calibration" / "extrinsic",
        "--board",
        CALISCOPE_BOARD,
        *lenses,
        "-o",
        "c.toml",
        "--json",
    )
    assert figures["rms_px"] < caliscope_px
    assert figures["observations"] > 1600


def test_a_real_stereo_pair(run, data):
    run("calibrate", data / "calib" / "opencv_stereo", "--board", "chessboard:9x6:25mm", "-o", "c.toml")
    assert mocap.load_rig("c.toml").span_m == pytest.approx(0.0832, abs=3e-4)


def test_a_board_in_the_floor_folder_sets_the_world(run, data):
    for path in (data / "calib" / "opencv_stereo").rglob("*.jpg"):
        camera = path.stem.rstrip("0123456789")
        for copy in [Path(camera, path.name)] + [Path("floor", f"{camera}.jpg")] * path.stem.endswith("01"):
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(path, copy)
    rigs = []
    for arguments in ([], ["--floor", 1]):
        run("calibrate", ".", "--board", "chessboard:9x6:25mm", *arguments)
        rigs.append(mocap.load_rig("calibration.toml").centres_m)
    np.testing.assert_allclose(*rigs, atol=1e-3)
    assert (rigs[0][:, 2] > 0.2).all()


def test_fifteen_gopros_stand_on_their_floor_marker(data, tmp_path):
    from tools.benchmark.inputs import gopro_points_rms_px, write_gopro15

    calibration = mocap.calibrate_targets(write_gopro15(data, tmp_path))
    assert gopro_points_rms_px(calibration) <= 0.81
    assert calibration.rig.centres_m[:, 2].min() > 0.1
    assert calibration.checks_mm["targets"] < 5
    assert not calibration.noisy_cameras
    assert not any("symmetric" in each for each in calibration.warnings)  # The marker is, but other points settle it.


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_rotation_tag_turns_the_frames_as_opencv_does(tmp_path, degrees):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[:16, :16] = 255
    with av.open(str(tmp_path / "v.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=64, height=48)
        stream.set_display_rotation(degrees)
        for packet in [*stream.encode(av.VideoFrame.from_ndarray(picture)), *stream.encode()]:
            container.mux(packet)
    ((_, ours),) = decode(tmp_path / "v.mp4", {0})
    np.testing.assert_array_equal(ours > 128, np.rot90(picture[..., 0], degrees // 90) > 128)
    np.testing.assert_array_equal(ours > 128, cv2.VideoCapture(str(tmp_path / "v.mp4")).read()[1][..., 0] > 128)


def test_board_writes_a_pdf_of_the_papers_size(run):
    assert "A4" in run("board", "charuco:8x11:24mm:18.75mm:4x4_1000").out
    assert b"/MediaBox [ 0 0 595.27" in Path("board.pdf").read_bytes()


@pytest.mark.parametrize(("form", "written"), [("caliscope", "out/camera_array.toml"), ("easymocap", "out")])
def test_convert_there_and_back(run, form, written):
    rig = ring_rig(12)
    mocap.save_rig(rig, "ours.toml")
    run("convert", "ours.toml", "--to", form, "-o", "out")
    run("convert", written)
    again = mocap.load_rig("calibration.toml")
    assert (again.names, again.cameras[11].lens.size_px) == (rig.names, (1280, 960))
    np.testing.assert_allclose(again.project([0.3, 0.2, 1]), rig.project([0.3, 0.2, 1]), atol=1e-8)
    assert "over the input" in run("convert", "calibration.toml", code=1).err


@pytest.mark.parametrize(
    ("name", "same_as", "within_px"),
    [
        ("formats/qualisys_Calib.qca.txt", "treadmill/calibration.toml", 1e-4),
        ("formats/easymocap_from_pose2sim", "formats/pose2sim_Calib.toml", 0.01),
        ("formats/caliscope_camera_array.toml", "formats/caliscope_aniposelib_export.toml", 1e-6),
        (
            "panoptic/160906_band1/calibration_160906_band1.json",
            "panoptic/160906_band1/calibration_160906_band1.json",
            1e-6,
        ),
    ],
)
def test_convert_real_files(run, data, name, same_as, within_px):
    run("convert", data / name)
    ours, theirs = mocap.load_rig("calibration.toml"), mocap.load_rig(data / same_as)
    assert ours.names == theirs.names
    np.testing.assert_allclose(ours.project([-0.1, 0.1, 1.1]), theirs.project([-0.1, 0.1, 1.1]), atol=within_px)


def test_convert_opencvs_samples(run, data):
    assert run("convert", data / "calib" / "opencv_stereo" / "left_intrinsics.yml", "--json")["cameras"] == ["left"]
    assert "535.9" in Path("intrinsics.toml").read_text()
    storage = cv2.FileStorage("stereo.yml", cv2.FILE_STORAGE_WRITE)
    for key, value in {
        "M1": np.diag([500.0, 500, 1]),
        "D1": np.zeros((1, 5)),
        "R": np.eye(3),
        "T": np.array([[-83.0], [0], [0]]),
    }.items():
        for each in {key, key.replace("1", "2")}:
            storage.write(each, value)
    storage.release()
    assert "states no unit" in run("convert", "stereo.yml", "--image-size", "640x480", code=1).err
    run("convert", "stereo.yml", "--image-size", "640x480", "--unit", "mm")
    assert mocap.load_rig("calibration.toml")["right"].centre_m == pytest.approx([0.083, 0, 0])
