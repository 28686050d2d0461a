"""On prints of `mocap board`, and on OpenCV's own."""

import cv2
import numpy as np
import pytest

from mocap import Board
from mocap.calib.board.charuco import CharucoDetector
from mocap.calib.board.chessboard import ChessboardDetector
from mocap.view.board_print import save_board

CHARUCO = Board.parse("charuco:5x6:30mm:22mm:4x4_50")


def printed(board, tmp_path, **options):
    save_board(tmp_path / "b.png", board, **options)
    return cv2.resize(cv2.imread(str(tmp_path / "b.png"), 0), None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_printed_charuco_board_is_found_at_true_scale(tmp_path, inverted, mirrored):
    view = CharucoDetector(CHARUCO).find(0, printed(CHARUCO, tmp_path, inverted=inverted, mirrored=mirrored))
    assert list(view.ids) == list(range(20))
    found_m = (view.pixels - view.pixels.mean(0)) * 0.0254 / 100
    np.testing.assert_allclose(found_m * [-1 if mirrored else 1, 1], CHARUCO.corners_m[:, :2], atol=1e-4)


def test_opencv_reads_our_print(tmp_path):
    theirs = cv2.aruco.CharucoBoard((5, 6), 0.03, 0.022, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50))
    assert len(cv2.aruco.CharucoDetector(theirs).detectBoard(printed(CHARUCO, tmp_path))[1]) == 20


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("size", [(5, 6), (6, 4), (5, 5)])
def test_we_read_opencvs_prints_in_both_layouts(legacy, size):
    theirs = cv2.aruco.CharucoBoard(size, 0.03, 0.022, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_50))
    theirs.setLegacyPattern(legacy)
    image = cv2.GaussianBlur(theirs.generateImage((100 * size[0] + 60, 100 * size[1] + 60), marginSize=30), (5, 5), 1)
    board = Board.parse(f"charuco:{size[0]}x{size[1]}:30mm:22mm:5x5_50")
    view = CharucoDetector(board).find(0, image, thorough=True)
    np.testing.assert_allclose(
        view.pixels, theirs.getChessboardCorners().reshape(-1, 3)[:, :2] / 0.03 * 100 + 29.5, atol=0.1
    )


@pytest.mark.parametrize("spec", ["charuco:6x5:30mm:22mm:4x4_50", "charuco:4x5:30mm:22mm:4x4_50"])
def test_a_charuco_board_of_another_size_is_identified(tmp_path, spec):
    finder, image = CharucoDetector(Board.parse(spec)), printed(CHARUCO, tmp_path)
    assert finder.find(0, image, thorough=True) is None
    assert finder.identify(image) == CHARUCO


def test_a_printed_chessboard_is_found_and_blur_lowers_its_sharpness(tmp_path):
    board = Board.parse("chessboard:9x6:25mm")
    image = printed(board, tmp_path)
    sharp, blurred = (ChessboardDetector(board).find(0, each) for each in (image, cv2.GaussianBlur(image, (0, 0), 3)))
    np.testing.assert_allclose(np.ptp(sharp.pixels, axis=0) * 0.254, [200, 125], atol=0.2)
    assert blurred.sharpness < 0.6 * sharp.sharpness
