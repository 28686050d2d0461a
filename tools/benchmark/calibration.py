"""Lenses beside OpenCV and mrcal; rigs beside Caliscope and aniposelib."""

import csv
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

import mocap
from mocap.calib.board.pattern import View
from mocap.calib.bundle import BundleFit, BundleModel, FreeParameters, Observations, adjust
from mocap.calib.calibration import rms
from mocap.calib.intrinsics import fit_lens
from mocap.formats.calibration.caliscope import write_caliscope
from mocap.formats.calibration.footage import find_footage, read_image
from mocap.simulate.rig import ring_rig
from mocap.util.rotations import matrix_from_rodrigues
from tools.benchmark import inputs
from tools.benchmark.measure import Row, command, goal, ratio, seconds, timed
from tools.benchmark.peers import Peers

# mrcal runs only under Debian's own Python. These are its RMS errors on the corners that it kept, as recorded.
_LENS_SETS = (
    ("calib/opencv_stereo", "left", "chessboard:9x6:25mm", 0.188),
    ("treadmill/intrinsics", "cam04", "chessboard:4x7:60mm", 0.22),
    ("calib/pycalib_charuco", "pycalib_charuco", "charuco:18x9:20mm:15mm:4x4_250", 0.27),
    ("calib/pycalib_chessboard", "pycalib_chessboard", "chessboard:10x7:160mm", 0.24),
)
_CALISCOPE_BOARD = "charuco:4x5:54mm:40.5mm:4x4_1000"
_FOLDS = 4


def lenses(data: Path) -> Iterator[Row]:
    for folder, camera, spec, mrcal_px in _LENS_SETS:
        board, fit = mocap.Board.parse(spec), mocap.calibrate_lenses(data / folder, spec)[camera]
        name, size_px = f"{Path(folder.removeprefix('calib/')).parts[0]} (real)", fit.lens.size_px
        fits = {"our corners": fit}
        if (data / folder / "corners.csv").exists():
            fits["OpenCV's corners"] = fit_lens(board, _given_views(data / folder / "corners.csv", camera), size_px)
        for source, each in fits.items():
            dropped = f"{len(each.seen) - len(each.fit.seen)} of {len(each.seen)} dropped"
            ours, theirs = f"{each.rms_px:.3f} px, {each.model}, {dropped}", f"mrcal {mrcal_px} px, recorded"
            yield f"{name}, {source}", ours, theirs, goal("within 5 %", each.rms_px <= 1.05 * mrcal_px)
        ours_px, theirs_px = _held_out_px(board, each.views, size_px)
        verdict = goal("no worse", ours_px <= theirs_px)
        yield f"{name}, held-out views", f"{ours_px:.3f} px", f"OpenCV {theirs_px:.3f} px", verdict
        if not board.dictionary:
            ours_s = seconds(partial(mocap.calibrate_lenses, data / folder, spec), 3)
            theirs_s = seconds(partial(_opencv_from_images, data / folder, board), 3)
            yield timed(f"{name}, images to lenses", ours_s, "OpenCV, one model", theirs_s)


def rigs(data: Path, scratch: Path, peers: Peers) -> Iterator[Row]:
    for name in ("caliscope_4cam", "caliscope_4cam_b"):
        folder, theirs, corners = data / "calib" / name, scratch / "caliscope.toml", scratch / "corners.npy"
        start = time.perf_counter()
        work_s = peers.run("caliscope", folder, theirs, corners)
        whole_s, found = time.perf_counter() - start, np.load(corners)
        found = found[np.lexsort(found.T[2::-1])]
        seen = Observations.of_points(
            found[:, 0].astype(int), (12 * found[:, 1] + found[:, 2]).astype(int), found[:, 3:]
        )
        theirs_px = _triangulated_px(mocap.load_rig(theirs), seen)
        videos, given = folder / "calibration" / "extrinsic", folder / "camera_array.toml"
        for lenses_from, path in (("given lenses", given), ("lenses too", None)):
            figures = mocap.calibrate_board(videos, _CALISCOPE_BOARD, path).figures()
            ours = f"{figures['rms_px']:.2f} px over {figures['observations']} corners"
            verdict = goal("no worse", figures["rms_px"] <= theirs_px)
            yield f"{name} (real), {lenses_from}", ours, f"Caliscope {theirs_px:.2f} px over {len(seen)}", verdict
        ours_s = seconds(partial(mocap.calibrate_board, videos, _CALISCOPE_BOARD, given), 5)
        yield timed(f"{name}, from Python", ours_s, "Caliscope", work_s, 2)
        options = "--board", _CALISCOPE_BOARD, "--intrinsics", given, "-o", scratch / "c.toml"
        ours_s, _ = command("calibrate", videos, *options)
        yield timed(f"{name}, with start-up and report", ours_s, "Caliscope", whole_s, 2)

    start = time.perf_counter()
    gopros = mocap.calibrate_targets(inputs.write_gopro15(data, scratch / "gopro15"))
    taken_s, error_px = time.perf_counter() - start, inputs.gopro_points_rms_px(gopros)
    ours = f"{error_px:.3f} px, marker {gopros.checks_mm['targets']:.1f} mm off, {taken_s:.1f} s"
    yield "pycalib_gopro15 (real)", ours, "pycalib 0.807 px, recorded", goal("0.81 px", error_px <= 0.81)

    rig, rng = ring_rig(6), np.random.default_rng(0)
    for count in (1000, 1667, 16_667):
        pixels = rig.project(rng.uniform([-1.5, -1.5, 0], [1.5, 1.5, 2], (count, 3))) + rng.normal(0, 1, (6, count, 2))
        turns = matrix_from_rodrigues(rng.normal(0, 0.01, (6, 3)))
        rough = mocap.Rig(
            tuple(replace(camera, rotation=turn @ camera.rotation) for camera, turn in zip(rig, turns, strict=True))
        )
        seen = Observations.of_points(
            np.repeat(np.arange(6), count), np.tile(np.arange(count), 6), pixels.reshape(-1, 2)
        )
        ours_s = seconds(partial(_adjusted, rough, seen, True), 3)
        ours = f"{ours_s:.3f} s, {rms(_adjusted(rough, seen, True).residuals_px):.2f} px"
        peer, verdict = "", f"{1e6 * ours_s / len(seen):.1f} us each"
        if count == 1000:
            paths = [scratch / each for each in ("rough.toml", "pixels.npy", "adjusted.toml")]
            mocap.save_rig(rough, paths[0])
            np.save(paths[1], pixels)
            theirs_s = peers.run("bundle_adjust", *paths)
            peer = f"aniposelib {theirs_s:.2f} s, {_triangulated_px(mocap.load_rig(paths[2]), seen):.2f} px"
            verdict = ratio(theirs_s / ours_s, 10)
        yield f"bundle adjustment, {len(seen):,} simulated observations", ours, peer, verdict

    rig, paths = ring_rig(12), [scratch / each for each in ("twelve.toml", "camera_array.toml", "pixels.npy")]
    mocap.save_rig(rig, paths[0], {"verdict": "good", "expected_error_mm": 1.0})
    write_caliscope(paths[1], rig)
    np.save(paths[2], rig.project([0.3, 0.2, 1.0]))
    apart_px = peers.run("load_ours", *paths)
    name = "our 12 cameras, loaded by Pose2Sim, aniposelib and Caliscope"
    yield name, "", f"{apart_px:.0e} px apart", goal("the same", apart_px < 1e-6)


def _adjusted(rig: mocap.Rig, seen: Observations, cameras_too: bool) -> BundleFit:
    """Like aniposelib's, it frees each camera's pose, focal length and k1."""
    model = BundleModel.of_rig(rig, np.zeros((seen.body.max() + 1, 3)))
    points_m = model.triangulate(seen, len(model.positions_m))
    free = FreeParameters.of_poses((np.arange(len(rig)) > 0) & cameras_too, np.isfinite(points_m[:, 0]))
    free.lenses[:, [0, 4]] = cameras_too
    return adjust(replace(model, positions_m=np.nan_to_num(points_m)), seen[free.bodies[seen.body]], free)


def _triangulated_px(rig: mocap.Rig, seen: Observations) -> float:
    return rms(_adjusted(rig, seen, False).residuals_px)


def _given_views(path: Path, camera: str) -> list[View]:
    rows = [row for row in csv.DictReader(path.read_text().splitlines()) if row["camera"] in (camera, "cam")]
    tables = (
        np.array([[row["corner_id"], row["u"], row["v"]] for row in group], float)
        for _, group in groupby(rows, lambda row: row["image"])
    )
    return [View(frame, table[:, 0].astype(int), table[:, 1:]) for frame, table in enumerate(tables)]


def _opencv_lens(board: mocap.Board, views: Sequence[View], size_px: tuple[int, int]) -> mocap.Lens:
    corners_m = [board.corners_m[view.ids].astype("f") for view in views]
    pixels = [view.pixels.astype("f") for view in views]
    return mocap.Lens(size_px, *cv2.calibrateCamera(corners_m, pixels, size_px, np.eye(3), np.zeros(5))[1:3])


def _held_out_px(board: mocap.Board, views: Sequence[View], size_px: tuple[int, int]) -> tuple[float, float]:
    """Ours and OpenCV's, each with its own board shape, on the same corners; only the board's pose is fitted."""
    whole, residuals_px = fit_lens(board, list(views), size_px).fit, np.zeros((2, 0, 2))
    for fold in range(_FOLDS):
        training = [view for index, view in enumerate(views) if index % _FOLDS != fold]
        ours = fit_lens(board, training, size_px, strict=False).fit.model
        free = FreeParameters.of_poses(np.zeros(1, bool), whole.free.bodies, rigid=True)
        held_out = whole.seen[whole.seen.body % _FOLDS == fold]
        rivals = (ours.lenses[0], ours.bow_m), (_opencv_lens(board, training, size_px), np.zeros_like(ours.bow_m))
        both = [adjust(replace(whole.model, lenses=(lens,), bow_m=bow_m), held_out, free) for lens, bow_m in rivals]
        residuals_px = np.concatenate([residuals_px, [fit.residuals_px for fit in both]], 1)
    return rms(residuals_px[0]), rms(residuals_px[1])


def _opencv_from_images(folder: Path, board: mocap.Board) -> None:
    """OpenCV's tutorial."""
    for footage in find_footage(folder).values():
        views = []
        for image in map(read_image, footage.paths):
            found, corners = cv2.findChessboardCorners(image, (board.columns, board.rows))
            if found:
                corners = cv2.cornerSubPix(image, corners, (11, 11), (-1, -1), (3, 30, 0.001)).reshape(-1, 2)
                views.append(View(0, np.arange(len(corners)), corners))
        _opencv_lens(board, views, (image.shape[1], image.shape[0]))
