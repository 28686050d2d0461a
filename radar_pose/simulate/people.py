"""People as point scatterers, with a diffuse part, a specular lobe for each limb, and the trunk's shadow."""

import functools

import numpy as np

from radar_pose.model.body import CapsuleBody, blend

_STEP_M = 0.07  # Between scatterers. All four values are chosen, not measured.
_SKIN_COUNTS = 500.0  # The amplitude in ADC counts from a square metre of rough skin, a metre away.
_SPECULAR_GAIN = 4.0  # In amplitude, of a surface that faces the radar squarely.
_TRUNK_SHADOW_M = 0.15  # The radius within which the trunk occludes.


class ScatteringBody:
    """Girth, strength and specularity differ from one `seed` to the next."""

    def __init__(self, *seed: int) -> None:
        rng = np.random.default_rng(seed)
        body = self._body = CapsuleBody.sampled(_STEP_M, rng)
        count, capsules = len(body.capsule), body.capsule.max() + 1
        self._radius_m = body.radius_m * rng.uniform(0.8, 1.3) * rng.uniform(0.85, 1.15, capsules)[body.capsule]
        strength = rng.lognormal(0, 0.3, capsules)[body.capsule] * rng.lognormal(0, 0.3, count)
        self._amplitude = _SKIN_COUNTS * np.sqrt(body.area_m2) * strength * np.exp(2j * np.pi * rng.random(count))
        self._lobe_rad, self._diffuse = rng.uniform(0.12, 0.25), rng.uniform(0.15, 0.4)
        self._aside = rng.uniform(-0.5, 0.5, (count, 1))

    def scatterers(self, keypoints_m: np.ndarray, velocity_m_s: np.ndarray) -> tuple[np.ndarray, ...]:
        """Positions, velocities and amplitudes at 1 m, (frame, scatterer, ...), of keypoints in the radar's frame."""
        body = self._body
        centres_m = blend(body.position_weights, keypoints_m)
        along = _unit(blend(body.axis_weights, keypoints_m))
        sight = _unit(centres_m)
        slant = np.vecdot(sight, along)
        facing = _unit(slant[..., None] * along - sight)
        points_m = centres_m + self._radius_m[:, None] * _unit(facing + self._aside * np.cross(along, facing))
        # A limb that does not face the radar sends its echo elsewhere, and nearly drops out.
        gain = self._diffuse + _SPECULAR_GAIN * np.exp(-0.5 * (slant / self._lobe_rad) ** 2)
        amplitude = self._amplitude * gain * self._shadowing(points_m, centres_m[:, body.capsule == 0])
        gone = np.isnan(points_m).any(-1)
        points_m[gone], amplitude[gone] = (0, 1, 0), 0
        return points_m, np.nan_to_num(blend(body.position_weights, velocity_m_s)), amplitude

    def _shadowing(self, points_m: np.ndarray, trunk_m: np.ndarray) -> np.ndarray:
        """Little gets past the trunk."""
        along_m = _unit(points_m) @ trunk_m.mT
        beside_m2 = np.vecdot(trunk_m, trunk_m)[:, None] - along_m**2
        behind = np.linalg.norm(points_m, axis=-1)[..., None] > along_m + 0.05
        return np.where((behind & (beside_m2 < _TRUNK_SHADOW_M**2)).any(-1), 0.15, 1.0)


scattering_body = functools.lru_cache(256)(ScatteringBody)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
