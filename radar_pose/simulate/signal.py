"""The samples that a radar takes of point scatterers."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from radar_pose.model.radar import LIGHT_M_S, Radar


@dataclass(frozen=True, eq=False)
class Paths:
    """Ways out and back, each (frame, path, ...) in the radar's frame at the middle of a frame.

    `out_m` is where the transmitters see the scatterer and `back_m` where the receivers do; they differ by way of a
    mirror. `rate_m_s` is how fast the whole way grows. `amplitude` is complex, in the converter's counts.
    """

    out_m: np.ndarray
    back_m: np.ndarray
    rate_m_s: np.ndarray
    amplitude: np.ndarray

    @classmethod
    def direct(cls, points_m: np.ndarray, velocity_m_s: np.ndarray, amplitude: np.ndarray) -> "Paths":
        return cls(points_m, points_m, 2 * radial(points_m, velocity_m_s), amplitude)


def radial(points_m: np.ndarray, velocity_m_s: np.ndarray) -> np.ndarray:
    return np.vecdot(points_m, velocity_m_s) / np.linalg.norm(points_m, axis=-1).clip(1e-6)


def _turns(cycles: np.ndarray) -> np.ndarray:
    """exp(2 pi i cycles) in single precision, once the whole turns are gone."""
    angle = (2 * np.pi * (cycles - np.round(cycles))).astype(np.float32)
    return np.stack([np.cos(angle), np.sin(angle)], -1).view(np.complex64)[..., 0]


def synthesize(radar: Radar, paths: Paths) -> np.ndarray:
    """(frame, loop, antenna, sample). Each chirp has its true time; the beat frequency is that of the frame's middle.

    A path's phase is a sum over loop, transmitter, receiver and sample, so a frame is one matrix product.
    """
    out_m = np.linalg.norm(paths.out_m[:, None] - radar.tx_m[:, None], axis=-1)
    back_m = np.linalg.norm(paths.back_m[:, None] - radar.rx_m[:, None], axis=-1)
    rate_m_s, wavelength_m = paths.rate_m_s[:, None], radar.wavelength_m
    slots_s = np.arange(len(radar.transmitters))[:, None] * radar.chirp_period_s
    loops_s = np.arange(radar.loops)[:, None] * radar.loop_period_s - radar.active_s / 2
    pairs = _turns((out_m + rate_m_s * slots_s) / wavelength_m)[:, :, None] * _turns(back_m / wavelength_m)[:, None]
    pairs = pairs.reshape(len(out_m), radar.shape[1], -1) / radar.gains[:, None].astype(np.complex64)
    slow = _turns(rate_m_s * loops_s / wavelength_m)[:, :, None] * pairs[:, None]

    way_m = out_m.mean(1) + back_m.mean(1) + 2 * radar.range_bias_m
    beat = (radar.slope_hz_s * way_m / LIGHT_M_S + paths.rate_m_s / wavelength_m)[..., None] / radar.sample_rate_hz
    # The receiver's filter takes out what lies beyond the last range.
    amplitude = (paths.amplitude[..., None] * (beat < (0.5 if radar.real else 1))).astype(np.complex64)
    side = math.isqrt(radar.samples - 1) + 1
    coarse = amplitude * _turns(beat * (side * np.arange(side) - (radar.samples - 1) / 2))
    fast = (coarse[..., None] * _turns(beat * np.arange(side))[..., None, :]).reshape(*beat.shape[:2], -1)
    return (slow.reshape(len(slow), -1, slow.shape[-1]) @ fast[..., : radar.samples]).reshape(-1, *radar.shape)


def digitised(samples: np.ndarray, radar: Radar, noise: float, rng: np.random.Generator) -> np.ndarray:
    """With `noise` counts in each of I and Q, as whole numbers within the converter's bits."""
    parts = rng.standard_normal((*samples.shape[:-1], 2 * radar.samples), np.float32)
    parts *= noise
    parts += samples.view(np.float32)
    full_scale = 1 << radar.bits - 1
    np.rint(parts, out=parts).clip(-full_scale, full_scale - 1, out=parts)
    if radar.real:
        parts[..., 1::2] = 0
    return parts.view(np.complex64)


def simulate_targets(
    radar: Radar,
    points_m: ArrayLike,
    velocity_m_s: ArrayLike = 0.0,
    amplitude: ArrayLike = 100.0,
    noise: float = 1.0,
    seed: int = 0,
) -> np.ndarray:
    """One frame (loop, antenna, sample) of points (point, 3) in the radar's frame, with their velocities."""
    places_m = np.reshape(points_m, (1, -1, 3)).astype(float)
    moving_m_s, strengths = (
        np.broadcast_to(velocity_m_s, places_m.shape),
        np.broadcast_to(amplitude, places_m.shape[:2]),
    )
    return digitised(
        synthesize(radar, Paths.direct(places_m, moving_m_s, strengths)), radar, noise, np.random.default_rng(seed)
    )[0]
