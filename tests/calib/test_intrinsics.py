from dataclasses import replace

import numpy as np
import pytest

from mocap import Board, Camera, InputError, Lens
from mocap.calib.board.pattern import View
from mocap.calib.intrinsics import MAX_VIEWS, fit_lens
from mocap.simulate.boards import board_views, waved_corners

BOARD = Board.parse("chessboard:9x6:40mm")
SIZE = (1280, 960)
MATRIX = np.array([[900.0, 0, 650], [0, 902, 470], [0, 0, 1]])
MILD = Lens(SIZE, MATRIX, [-0.1, 0.04, 0, 0, 0])
GRID = np.stack(np.meshgrid(np.linspace(0, 1279, 9), np.linspace(0, 959, 7)), -1).reshape(-1, 2)


def views_of(lens, count, seed=0, bow_m=0.0, tilt_rad=0.4, noise_px=0.2):
    rng = np.random.default_rng(seed)
    places_m = (
        lens.unproject(rng.uniform(0.1, 0.9, (8 * count, 2)) * SIZE)
        * rng.uniform(0.6, 1.1, (8 * count, 1))
        * lens.focal_px
        / 900
    )
    corners_m = waved_corners(BOARD, places_m, np.zeros(3) if tilt_rad else np.array([0, 1e-3, -1e6]), tilt_rad, seed)
    normals = np.cross(corners_m[:, 1] - corners_m[:, 0], corners_m[:, 9] - corners_m[:, 0]) / BOARD.square_m**2
    corners_m += bow_m * (1 - (BOARD.corners_m[:, :1] / 0.16) ** 2) * normals[:, None]
    return board_views(Camera("c", lens, np.eye(3), np.zeros(3)), corners_m, noise_px, seed=seed)[:count]


@pytest.mark.parametrize(
    ("lens", "models"),
    [
        (Lens(SIZE, MATRIX, [0] * 5), ["k1"]),
        (Lens(SIZE, MATRIX, [-0.3, 0.12, 0.003, -0.002, 0]), ["k1 k2 p1 p2"]),
        (Lens(SIZE, MATRIX * [[0.45, 1, 1], [1, 0.45, 1], [1, 1, 1]], [0.03, -0.01, 0, 0], True), ["fisheye k1 k2"]),
    ],
)
def test_the_model_and_the_lens_are_recovered(lens, models):
    fit = fit_lens(BOARD, views_of(lens, 30), SIZE)
    assert fit.model in models
    assert fit.rms_px == pytest.approx(0.2 * np.sqrt(2), rel=0.06)
    np.testing.assert_allclose(fit.lens.matrix, lens.matrix, atol=3)


@pytest.mark.parametrize("seed", range(6))
def test_six_images_give_no_runaway(seed):
    fit = fit_lens(BOARD, views_of(MILD, 6, seed, noise_px=0.4), SIZE)
    assert abs(fit.lens.parameters[6]) < 0.3
    assert np.abs(fit.lens.project(MILD.unproject(GRID)) - GRID).max() < 40


def test_bad_corners_and_poor_views_are_dropped_and_a_bow_is_modelled():
    views = views_of(MILD, 15, bow_m=0.003)
    views[2].pixels[7] += 9
    views[5].pixels[0] -= 30
    scraps = [View(90, np.arange(3), views[0].pixels[:3]), View(91, np.arange(9), views[0].pixels[:9])]
    fit = fit_lens(BOARD, views + scraps, SIZE)
    assert (fit.figures()["dropped_corners"], len(fit.views)) == (2, 15)
    assert fit.fit.model.bow_m == pytest.approx([0.003, 0], abs=1e-4)
    assert fit.rms_px < 0.3


def test_sharp_views_are_preferred():
    views = [replace(view, sharpness=0.1 if index % 4 == 0 else 0.5) for index, view in enumerate(views_of(MILD, 120))]
    assert [view.sharpness for view in fit_lens(BOARD, views, SIZE).views] == [0.5] * MAX_VIEWS


def test_the_held_out_error_is_that_of_real_refits():
    from mocap.calib.bundle import adjust

    result = fit_lens(BOARD, views_of(MILD, 8), SIZE)
    fit, squares = result.fit, 0
    for body in range(8):
        others = adjust(fit.model, fit.seen[fit.seen.body != body], fit.free).model
        pose_only = replace(fit.free, lenses=fit.free.lenses & False, bows=fit.free.bows & False)
        squares += adjust(others, fit.seen[fit.seen.body == body], pose_only).cost_px2
    assert result.held_out_px[result.model] == pytest.approx(np.sqrt(squares / len(fit.seen)), rel=0.003)
    assert result.held_out_px[result.model] > 1.01 * result.rms_px


def test_the_focal_lengths_error_bar_by_monte_carlo():
    fits = [fit_lens(BOARD, views_of(MILD, 10, seed), SIZE) for seed in range(30)]
    assert 0.7 < np.sqrt(np.mean([(fit.lens.matrix[0, 0] - 900) ** 2 / fit.covariance[0, 0] for fit in fits])) < 1.4


def test_views_that_fix_no_lens_are_refused():
    with pytest.raises(InputError, match="tilted"):
        fit_lens(BOARD, views_of(MILD, 12, tilt_rad=0), SIZE)
    with pytest.raises(InputError, match="usable in 2 views"):
        fit_lens(BOARD, views_of(MILD, 2), SIZE)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("chessboard:9x6:60", "needs a unit"),
        ("chessboard:9x6:60m", "another unit"),
        ("9x6", "is no board"),
        ("charuco:8x11:18mm:24mm:4x4_50", "smaller"),
        ("charuco:18x11:24mm:18mm:4x4_50", "99 markers"),
        ("charuco:8x11:24mm:18mm:x", "dictionary"),
    ],
)
def test_bad_board_specs(spec, message):
    with pytest.raises(InputError, match=message):
        Board.parse(spec)


def test_board_specs_may_be_typed_loosely():
    assert str(Board.parse("ChArUco: 8X11 :2.4cm:18,75mm:DICT_4X4_1000")) == "charuco:8x11:24mm:18.75mm:4x4_1000"
