from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap import InputError
from mocap.calib.intrinsics import KnownLens
from mocap.calib.targets.clicks import Targets
from mocap.calib.targets.extrinsics import calibrate_from_targets
from mocap.simulate.rig import ring_rig
from mocap.simulate.targets import simulate_targets

RIG = ring_rig(4)
LENSES = {camera.name: KnownLens(camera.lens) for camera in RIG}


def clicked(points_m, noise_px=1.0, seed=0, unmeasured=()):
    pixels = RIG.project(points_m) + np.random.default_rng(seed).normal(0, noise_px, (4, len(points_m), 2))
    return Targets(
        {f"t{i:02}": None if i in unmeasured else tuple(point) for i, point in enumerate(points_m)},
        {
            (c.name, f"t{i:02}"): tuple(p)
            for c, own in zip(RIG, pixels, strict=True)
            for i, p in enumerate(own)
            if c.lens.contains(p)
        },
    )


def retyped(targets, change, names=None):
    return replace(
        targets,
        positions_m={
            n: tuple(change(np.array(p))) if p and n in (names or [n]) else p for n, p in targets.positions_m.items()
        },
    )


def error_mm(calibration):
    return 1000 * np.linalg.norm(calibration.rig.centres_m - RIG.centres_m, axis=1).max()


def square(side_m):
    return side_m / 2 * np.array([[1.0, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0], [0, 0.3, 0]])


def test_exact_clicks_give_the_exact_rig():
    assert error_mm(calibrate_from_targets(clicked(square(2), 0), LENSES)) < 0.01


@pytest.mark.parametrize("noise_px", [1, 3])
def test_error_bars_by_monte_carlo(noise_px):
    runs = [
        calibrate_from_targets(simulate_targets(RIG, 10, noise_px=noise_px, seed=seed), LENSES) for seed in range(25)
    ]
    assert not any(run.rejected_targets for run in runs)
    centres_mm = [1000 * np.linalg.norm(run.rig.centres_m - RIG.centres_m, axis=1) for run in runs]
    assert np.sqrt(np.mean(np.square(centres_mm))) == pytest.approx(
        np.mean([run.uncertainty.centres_mm for run in runs]), rel=0.2
    )
    turns_deg = [
        np.degrees(np.arccos((np.sum(a.rotation * b.rotation) - 1) / 2))
        for run in runs
        for a, b in zip(run.rig, RIG, strict=True)
    ]
    assert np.sqrt(np.mean(np.square(turns_deg))) == pytest.approx(
        np.mean([run.uncertainty.turns_deg for run in runs]), rel=0.2
    )
    ratios = []
    for run in runs:
        sure = run.uncertainty
        cell_m = np.array([[sure.xs_m[i], sure.ys_m[i], sure.z_m] for i in (11, 14, 17)])
        found_m = mocap.triangulate_points(run.rig, RIG.project(cell_m))
        ratios += list(1000 * np.linalg.norm(found_m - cell_m, axis=1) / sure.map_mm[[11, 14, 17], [11, 14, 17]])
    assert 0.75 < np.sqrt(np.mean(np.square(ratios))) < 1.25


def test_a_lenss_own_uncertainty_widens_the_error_bars():
    covariance = np.diag(np.r_[9.0**2, np.zeros(12)])  # 1 % of the focal length, so about 1 % of the range.
    targets = simulate_targets(RIG, noise_px=0.2)
    unsure = calibrate_from_targets(
        targets, {name: replace(lens, covariance=covariance) for name, lens in LENSES.items()}
    )
    assert unsure.uncertainty.centres_mm == pytest.approx(44, rel=0.2)
    assert calibrate_from_targets(targets, LENSES).uncertainty.centres_mm.max() < 15


@pytest.mark.parametrize("count", [8, 20])
@pytest.mark.parametrize("typo_m", [[0.1, 0, 0], [0, 0, 0.09], [0, -1, 0], [9, 0, 0]])
def test_a_mistyped_target_is_named_and_harmless(count, typo_m):
    targets = simulate_targets(RIG, count)
    calibration = calibrate_from_targets(retyped(targets, lambda point: point + typo_m, ["t06"]), LENSES)
    assert calibration.rejected_targets == ["t06"]
    assert "t06 seems mistyped" in calibration.warnings[0]
    assert error_mm(calibration) < 80


def test_swapped_labels_are_named_with_their_camera():
    targets = simulate_targets(RIG)
    clicks = targets.clicks_px
    clicks["cam02", "t03"], clicks["cam02", "t08"] = clicks["cam02", "t08"], clicks["cam02", "t03"]
    calibration = calibrate_from_targets(targets, LENSES)
    assert calibration.rejected_targets == ["t03", "t08"]
    assert all("in camera cam02" in warning for warning in calibration.warnings)
    assert error_mm(calibration) < 50
    assert calibration.figures()["rms_px"] > 10 * calibration.figures()["kept_rms_px"]


def test_a_tape_measures_error_rejects_nothing():
    rng = np.random.default_rng(0)
    assert not calibrate_from_targets(
        retyped(simulate_targets(RIG), lambda p: p + rng.normal(0, 0.006, 3)), LENSES
    ).rejected_targets


def test_unmeasured_points_sharpen_the_rig_and_place_a_camera_that_sees_no_target():
    points_m = np.concatenate([square(1.2), np.random.default_rng(0).uniform([-1.5, -1.5, 0], [1.5, 1.5, 2], (30, 3))])
    targets = clicked(points_m, unmeasured=range(5, 35))
    alone, helped = calibrate_from_targets(clicked(square(1.2)), LENSES), calibrate_from_targets(targets, LENSES)
    assert helped.uncertainty.centres_mm.mean() < 0.7 * alone.uncertainty.centres_mm.mean()
    for index in range(5):
        del targets.clicks_px["cam03", f"t{index:02}"]
    assert error_mm(calibrate_from_targets(targets, LENSES)) < 80


def test_focal_lengths_come_from_well_spread_targets():
    calibration = calibrate_from_targets(simulate_targets(RIG, 20, 2.4), dict.fromkeys(RIG.names, (1280, 960)))
    assert [c.lens.focal_px for c in calibration.rig] == pytest.approx([c.lens.focal_px for c in RIG], rel=0.03)
    with pytest.raises(InputError, match="cannot give its focal length"):
        calibrate_from_targets(clicked(square(2)), dict.fromkeys(RIG.names, (1280, 960)))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("side_m", "noise_px"), [(0.15, 1), (0.3, 0.5), (0.6, 1)])
def test_a_small_flat_target_is_refused_or_right_but_never_flipped(side_m, noise_px, seed):
    try:
        calibration = calibrate_from_targets(clicked(square(side_m), noise_px, seed), LENSES)
    except InputError as error:
        assert "too uncertain" in str(error)
        assert "Add targets" in str(error)
    else:
        assert side_m > 0.15
        assert error_mm(calibration) < 3 * calibration.uncertainty.centres_mm.max()


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (clicked(np.linspace([-1, -1, 0], [1, 1, 1], 8)), "collinear"),
        (retyped(simulate_targets(RIG), lambda p: p[[1, 0, 2]]), "left-handed"),
        (retyped(simulate_targets(RIG), lambda p: p * [1, 1, -1]), "left-handed"),
        (retyped(clicked(square(2)), lambda p: p * [-1, 1, 1]), "left-handed"),
        (retyped(simulate_targets(RIG), lambda p: p * [1, -1, -1]), "z points down"),
        (retyped(simulate_targets(RIG), lambda p: p * 1000), "x_mm"),
        (clicked(square(2)[:3]), "sees 3 targets"),
        (simulate_targets(RIG, noise_px=25), "camera cam0"),
        (retyped(simulate_targets(RIG), lambda p: np.sin(40 * p[::-1]) + 1), "Check|left-handed"),
        (Targets({"a": (0, 0, 0)}, {("cam00", "a"): (2000, 5)}), "outside its 1280x960"),
        (Targets({"a": (0, 0, 0)}, {}), "mocap label"),
    ],
    ids=range(11),
)
def test_refusals_say_why(targets, message):
    with pytest.raises(InputError, match=message):
        calibrate_from_targets(targets, LENSES)


def test_the_order_of_rows_does_not_matter():
    targets = simulate_targets(RIG)
    backwards = Targets(*(dict(reversed(each.items())) for each in (targets.positions_m, targets.clicks_px)))
    np.testing.assert_array_equal(
        *(calibrate_from_targets(each, LENSES).rig.centres_m for each in (targets, backwards))
    )
