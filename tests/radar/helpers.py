import numpy as np

from radar_pose.formats.radar_toml import radar_from_table

CHIRPS = {
    "start_ghz": 60.6,
    "slope_mhz_us": 40,
    "sample_rate_ksps": 3000,
    "samples": 128,
    "loops": 16,
    "chirp_period_us": 120,
    "frame_period_ms": 25,
}


def radar_of(board="awr1642", **changes):
    return radar_from_table(CHIRPS | changes, board)


def cubes_of(radar, frames, seed=0):
    """Whole numbers without a pattern, so that any mix-up of samples shows."""
    parts = np.random.default_rng(seed).integers(-2000, 2000, (2, frames, *radar.shape))
    return (parts[0] + 1j * parts[1] * (not radar.real)).astype(np.complex64)


def towards(range_m, azimuth_deg, elevation_deg=0.0):
    x, z = np.sin(np.radians([azimuth_deg, elevation_deg]))
    return range_m * np.array([x, np.sqrt(1 - x * x - z * z), z])
