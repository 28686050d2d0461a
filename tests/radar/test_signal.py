import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_pose import Processing, Processor, point_matrices, simulate_targets
from radar_pose.formats.boards import boards
from radar_pose.model.radar import LIGHT_M_S
from tests.radar.helpers import cubes_of, radar_of, towards


def peak(power):
    return np.unravel_index(power.argmax(), power.shape)


def by_the_chirp(radar, point_m, velocity_m_s):
    """The mixer's output from the delay of every sample, with none of the simulator's shortcuts."""
    samples = np.empty((radar.loops, len(radar.tx_m), len(radar.rx_m), radar.samples), complex)
    fast_s = radar.adc_start_s + np.arange(radar.samples) / radar.sample_rate_hz
    for loop, slot, receiver in np.ndindex(samples.shape[:3]):
        times_s = loop * radar.loop_period_s + slot * radar.chirp_period_s + fast_s - radar.active_s / 2
        at_m = point_m + times_s[:, None] * velocity_m_s
        way_m = np.linalg.norm(at_m - radar.tx_m[slot], axis=1) + np.linalg.norm(at_m - radar.rx_m[receiver], axis=1)
        samples[loop, slot, receiver] = np.exp(
            2j * np.pi * (radar.start_hz + radar.slope_hz_s * fast_s) * way_m / LIGHT_M_S
        )
    return samples.reshape(radar.shape) / radar.gains[:, None]


@pytest.mark.parametrize("board", ["awr1642", "iwr6843ods"])
def test_the_simulator_agrees_with_a_chirp_by_chirp_reference(board):
    radar, point_m, velocity_m_s = radar_of(board), towards(3.0, 25, -15), np.array([0.5, 1.5, -0.3])
    ours, slow = simulate_targets(radar, point_m, velocity_m_s, 1000, 0), by_the_chirp(radar, point_m, velocity_m_s)
    assert abs(np.vdot(ours, slow)) / np.linalg.norm(ours) / np.linalg.norm(slow) > 0.99


@pytest.mark.parametrize("board", boards())
@pytest.mark.parametrize("method", ["bartlett", "capon"])
@given(st.floats(0.5, 10), st.floats(-50, 50), st.floats(-30, 30), st.floats(-0.85, 0.85))
def test_a_point_target_lands_within_a_bin(board, method, range_m, azimuth_deg, elevation_deg, speed):
    pair = radar_of(board, real=False)
    point_m, velocity_m_s = towards(range_m, azimuth_deg, elevation_deg), -speed * pair.velocity_m_s[0]
    for unit, radar in pair.units.items():
        processor = Processor(radar, Processing(method, range_doppler=True, points=8))
        made = processor(simulate_targets(radar, point_m, velocity_m_s * point_m / range_m))
        bin_, doppler = peak(made["range_doppler"])
        assert abs(radar.range_m[bin_] - range_m) < radar.range_step_m
        assert abs(radar.velocity_m_s[doppler] - velocity_m_s) < radar.velocity_step_m_s
        for axis, angle_deg in (("azimuth", azimuth_deg), ("elevation", elevation_deg)):
            assert radar.resolves(axis) == (axis == unit or len(radar.tx_m) >= 3)
            if radar.resolves(axis):
                angles_deg = processor.axes[f"{axis}_deg"]
                clear = np.abs(np.sin(np.radians(angles_deg))) <= radar.widest_sine(axis)
                assert abs(angles_deg[peak(made[f"range_{axis}"] * clear)[1]] - angle_deg) <= 2
        best = made["points"][np.nanargmax(made["points"][:, 4])]
        assert np.nanmax(np.abs(best[[0, 2]] - point_m[[0, 2]])) < 0.02 + 0.05 * range_m
        assert np.sqrt(np.nansum(best[:3] ** 2)) == pytest.approx(range_m, abs=0.02)


def test_a_fast_target_is_off_in_angle_without_the_correction():
    radar = radar_of()
    samples, found = simulate_targets(radar, towards(3, 0), [0, 4, 0]), []
    for correct in (True, False):
        processor = Processor(radar, Processing(correct_tdm=correct))
        found.append(processor.axes["azimuth_deg"][peak(processor(samples)["range_azimuth"])[1]])
    assert found[0] == 0
    assert abs(found[1]) >= 4


@pytest.mark.parametrize("places", [[0, 1, 2, 3], [0, 1, 4, 6]])
def test_both_methods_equal_their_formulas(places):
    radar = radar_of(None, antennas={"tx": [[0, 0]], "rx": [[each, 0] for each in places]})
    cube, angles_rad = cubes_of(radar, 1)[0], np.radians(np.arange(-90, 91, 2))
    snapshots = np.fft.fft(cube.astype(complex)).transpose(2, 1, 0) / radar.samples
    covariance = snapshots @ snapshots.conj().mT / radar.loops
    steering = np.exp(1j * np.pi * np.sin(angles_rad)[:, None] * places)
    averaged = (covariance + covariance[:, ::-1, ::-1].conj()) / 2 if places[-1] == 3 else covariance
    loaded = averaged + 1e-3 * np.trace(covariance, axis1=1, axis2=2)[:, None, None] / 4 * np.eye(4)
    bartlett, inverse = (
        np.einsum("ai,rij,aj->ra", steering.conj(), each, steering).real for each in (covariance, np.linalg.inv(loaded))
    )
    for method, expected in (("bartlett", bartlett / 16), ("capon", 1 / inverse)):
        assert Processor(radar, Processing(method, "none"))(cube)["range_azimuth"] == pytest.approx(expected, rel=1e-3)


def test_capon_parts_close_targets_and_survives_a_full_scale_one():
    radar = radar_of(loops=32)
    points_m = np.array([towards(3, -4), towards(3, 4), towards(6, 30)])
    samples = simulate_targets(radar, points_m, points_m * [[0.3], [-0.3], [0]], [100, 100, 32000], 0)
    processor = Processor(radar, Processing("capon"))
    power, at = processor(samples)["range_azimuth"], processor.axes["azimuth_deg"].tolist().index
    close = power[round(3 / radar.range_step_m)]
    assert min(close[at(-4)], close[at(4)]) > 3 * close[at(0)]
    assert peak(power) == (round(6 / radar.range_step_m), at(30))
    assert (power > 0).all()
    assert np.isfinite(processor(0 * samples)["range_azimuth"]).all()


def test_the_empty_room_keeps_a_still_person_whom_the_mean_removes():
    radar, furniture_m, person_m = radar_of(), [towards(2, -20), towards(4, 10)], towards(3, 30)
    room = simulate_targets(radar, furniture_m, amplitude=1000).mean(0) * np.exp(0.7j)
    samples = simulate_targets(radar, [*furniture_m, person_m], amplitude=[1000, 1000, 30])
    none, mean, empty = (
        Processor(radar, Processing(clutter=clutter), {"azimuth": room})(samples)["range_azimuth"]
        for clutter in ("none", "mean", "empty-room")
    )
    assert none.max() > 5e5
    assert mean.max() < 1
    assert (peak(empty)[0], empty.max()) == (round(3 / radar.range_step_m), pytest.approx(900, rel=0.2))


@pytest.mark.parametrize("changes", [{}, {"transmitters": [1], "receivers": [1]}, {"real": True}])
def test_noise_gives_hardly_a_point(changes):
    radar = radar_of(**changes)
    noise = np.array([simulate_targets(radar, [0, 1, 0], amplitude=0, noise=20, seed=seed) for seed in range(50)])
    assert np.isfinite(Processor(radar, Processing(points=16))(noise)["points"][..., 1]).sum() < 10


def test_velocity_bands_add_up_to_the_map():
    radar = radar_of()
    samples = simulate_targets(radar, towards(3, 0), [0, 2.5, 0])
    made = Processor(radar, Processing(bands_m_s=(0.3, 1.0)))(samples)
    assert made["doppler_azimuth"].sum((1, 2)).argmax() == 4
    assert made["range_azimuth"] == pytest.approx(Processor(radar)(samples)["range_azimuth"], rel=1e-3, abs=0.01)


def test_mm_pose_matrices_have_the_nearest_point_first_and_then_zeros():
    nan = np.nan
    points = np.array([[1, 3, nan, 0, 20], [0.5, 2, nan, 0, 30], [nan, 2.5, -1, 0, 10], [nan] * 5], np.float32)
    matrices = point_matrices(points[None])[0]
    assert matrices.shape == (2, 16, 16, 3)
    assert matrices[:, 0, :2].tolist() == [[[2, 0.5, 30], [3, 1, 20]], [[2.5, -1, 10], [0, 0, 0]]]
    assert np.count_nonzero(matrices) == 9


@pytest.mark.parametrize("clutter", ["none", "mean"])
@pytest.mark.parametrize("loops", [2, 16, 64])
def test_false_alarms_stay_rare_where_the_receiver_s_filters_cut_the_noise(loops, clutter):
    radar, rng = radar_of(loops=loops, samples=256), np.random.default_rng(0)
    gain = 10 ** (np.interp(np.arange(256), [0, 20, 230, 245, 255], [-6, 0, 0, -11, -6]) / 20)  # As an AWR1642's.
    noise = np.fft.ifft(
        gain * rng.standard_normal((1024 // loops, *radar.shape, 2)).view(complex)[..., 0], norm="ortho"
    )
    detect = Processor(radar, Processing(clutter=clutter, points=64))
    assert np.isfinite(detect(noise)["points"][..., 1]).sum() < 8  # Of 262,144 cells, at 1e-5.
    far_m = 228 * radar.range_step_m
    faint = simulate_targets(radar, [0, far_m, 0], [0, radar.velocity_m_s[0], 0], 100, 0) / 100 * 2 / loops**0.5
    assert (np.abs(detect(noise + faint)["points"][..., 1] - far_m) < 0.05).any(1).all()
