from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap.calib.intrinsics import KnownLens
from mocap.calib.targets.extrinsics import calibrate_from_targets
from mocap.model.lens import Lens
from mocap.simulate.rig import ring_rig
from mocap.simulate.targets import simulate_targets
from mocap.view.wording import headline
from tests.calib.targets.test_extrinsics import LENSES, RIG, retyped


def test_a_sloppy_camera_is_named_with_an_error_bar_of_its_own():
    runs = [
        calibrate_from_targets(simulate_targets(RIG, noise_px=[1, 1, 4, 1], seed=seed), LENSES) for seed in range(20)
    ]
    assert [run.noisy_cameras for run in runs] == [["cam02"]] * 20
    assert np.mean([run.noise_px for run in runs], 0) == pytest.approx([1, 1, 4, 1], rel=0.15)
    errors_mm = [1000 * np.linalg.norm(run.rig.centres_m - RIG.centres_m, axis=1) for run in runs]
    assert np.sqrt(np.mean(np.square(errors_mm), 0)) == pytest.approx(
        np.mean([run.uncertainty.centres_mm for run in runs], 0), rel=0.3
    )


def test_the_verdict_says_which_camera_to_redo():
    calibration = calibrate_from_targets(simulate_targets(RIG, 10, noise_px=[1, 1, 5, 1]), LENSES)
    assert calibration.verdict == "rough"
    assert headline(calibration).endswith("Redo camera cam02.")
    (warning,) = calibration.warnings
    assert "camera cam02 scatter" in warning
    assert "Click its targets again" in warning
    figures = calibration.figures()
    assert figures["kept_rms_px"] == pytest.approx(figures["rms_px"])


def test_two_sloppy_cameras_do_not_hide_each_other():
    calibration = calibrate_from_targets(simulate_targets(RIG, 16, noise_px=[4, 1, 4, 1]), LENSES)
    assert calibration.noisy_cameras == ["cam00", "cam02"]


@pytest.mark.parametrize("seed", range(14))
def test_sound_cameras_are_not_named(seed):
    rig = ring_rig(2 + seed % 7, seed=seed)
    targets = simulate_targets(rig, 6 + seed, noise_px=0.5 + seed / 10, seed=seed)
    assert not calibrate_from_targets(targets, {each.name: KnownLens(each.lens) for each in rig}).noisy_cameras


def test_one_wrong_click_is_not_noise():
    targets = simulate_targets(RIG)
    targets.clicks_px["cam01", "t04"] = tuple(np.add(targets.clicks_px["cam01", "t04"], [15, 0]))
    calibration = calibrate_from_targets(targets, LENSES)
    assert (calibration.rejected_targets, calibration.noisy_cameras) == (["t04"], [])


def test_a_finer_camera_is_not_blamed_for_the_tape_measure():
    fine = replace(RIG.cameras[0], lens=Lens.ideal((5120, 3840), 3600))
    rig, rng = mocap.Rig([fine, *RIG.cameras[1:]]), np.random.default_rng(0)
    targets = retyped(simulate_targets(rig, 20), lambda point: point + rng.normal(0, 0.005, 3))
    assert not calibrate_from_targets(targets, {each.name: KnownLens(each.lens) for each in rig}).noisy_cameras


@pytest.mark.parametrize(("count", "noise_px", "advice"), [(20, 3, "residuals of camera"), (5, 1.5, "Add targets")])
def test_a_fair_rig_without_a_culprit_still_gets_advice(count, noise_px, advice):
    calibration = calibrate_from_targets(simulate_targets(RIG, count, noise_px=noise_px), LENSES)
    assert (calibration.verdict, calibration.noisy_cameras) == ("fair", [])
    assert advice in calibration.notes[-1]
