"""A room with a radar in it: static clutter, multipath off the floor and walls by the image method, and noise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mocap.util.rotations import matrix_from_rodrigues
from mocap.util.threads import in_threads
from radar_pose.model.frames import Frames, block_frames
from radar_pose.model.motion import Motion
from radar_pose.model.placement import Placement
from radar_pose.model.radar import Radar
from radar_pose.simulate.people import scattering_body
from radar_pose.simulate.signal import Paths, digitised, radial, synthesize

_NOISE_COUNTS = 12.0  # Thermal noise in ADC counts. All four values are chosen, not measured.
_FURNITURE = 40  # Static scatterers.
_PATHS = 160  # The strongest of each person's are kept.
_SWAY_M = 0.002  # Breathing, which cameras cannot see.


@dataclass(frozen=True, eq=False)
class Room:
    """In the radar's frame. Each of `mirrors` is a unit normal, the plane's distance along it, and its reflectivity."""

    placement: Placement
    furniture: Paths
    mirrors: tuple[tuple[np.ndarray, float, float], ...]

    @classmethod
    def around(cls, centre_m: np.ndarray, radius_m: float, seed: int) -> "Room":
        """For people within `radius_m` of a point on the floor, in a world with z up. The radar roughly faces them."""
        rng = np.random.default_rng([seed, 0])
        bearing, distance_m = rng.uniform(0, 2 * np.pi), radius_m + rng.uniform(1.0, 1.4)
        upright = matrix_from_rodrigues([0, 0, bearing])
        position_m = centre_m + upright @ [0, -distance_m, rng.uniform(0.8, 1.6)]
        turned = matrix_from_rodrigues(np.radians(rng.uniform([-10, -3, -8], [3, 3, 8])))
        placement = Placement((upright @ turned).T, position_m)

        sides = rng.uniform([-1.2, -1.2, 0], [1.2, 1.2, 1], (_FURNITURE, 3)) * [distance_m, distance_m, 2]
        points_m = placement.to_radar(centre_m + sides @ upright.T)
        amplitude = rng.lognormal(5, 0.8, _FURNITURE) * _gain(points_m) ** 2
        # The first is what leaks from the transmitters straight into the receivers.
        points_m = np.vstack([[0, 0.05, 0], points_m])
        amplitude = np.r_[300, amplitude.clip(max=200)]
        planes = (([0, 0, 1], 0, 0.4), ([1, 0, 0], radius_m + 0.8, 0.3), ([0, 1, 0], radius_m + 1.0, 0.3))
        mirrors = tuple(
            (normal := turned.T @ axis, float(normal @ placement.to_radar(centre_m)) + away_m, share)
            for axis, away_m, share in planes
        )
        return cls(placement, Paths.direct(points_m[None], 0 * points_m[None], amplitude[None]), mirrors)

    def record(
        self, radar: Radar, motion: Motion | None, times_s: np.ndarray, people_seed: int, *seed: int
    ) -> Iterator[Frames]:
        """One radar's frames, which begin at `times_s` on the motion's clock."""
        # A restart turns each antenna's phase a little.
        restart = np.exp(1j * np.random.default_rng([*seed, 0]).normal(0, 0.03, (radar.shape[1], 1)))
        still = (synthesize(radar, self.furniture) * restart).astype(np.complex64)
        step = block_frames(radar)

        def block(first: int) -> Frames:
            own_s = times_s[first : first + step]
            samples = np.repeat(still, len(own_s), 0)
            for rows, paths in self._people(motion, own_s + radar.active_s / 2, people_seed) if motion else ():
                samples[rows] += synthesize(radar, paths)
            samples = digitised(samples, radar, _NOISE_COUNTS, np.random.default_rng([*seed, 1 + first]))
            return Frames(first + np.arange(len(own_s)), own_s, samples, np.zeros(len(own_s), np.float32))

        return in_threads(block, range(0, len(times_s), step))

    def _people(self, motion: Motion, times_s: np.ndarray, seed: int) -> Iterator[tuple[np.ndarray, Paths]]:
        moments = motion.at(times_s)
        for number in np.unique(moments.person[moments.person >= 0]):
            rows, slots = np.nonzero(moments.person == number)
            sway_m = _SWAY_M * np.sin(1.6 * times_s[rows, None, None] + [0, 1, 2])
            keypoints_m = self.placement.to_radar(moments.points_m[rows, slots] + sway_m)
            velocity_m_s = moments.velocity_m_s[rows, slots] @ self.placement.radar_from_world.T
            yield rows, self._paths(*scattering_body(seed, int(number)).scatterers(keypoints_m, velocity_m_s))

    def _paths(self, points_m: np.ndarray, velocity_m_s: np.ndarray, amplitude: np.ndarray) -> Paths:
        """Directly, and by each mirror on the way out, on the way back, or both."""
        direct = (points_m, radial(points_m, velocity_m_s), _gain(points_m))
        routes = [(direct, direct, 1.0)]
        for normal, distance_m, reflectivity in self.mirrors:
            image_m = points_m - 2 * (points_m @ normal - distance_m)[..., None] * normal
            moving_m_s = velocity_m_s - 2 * (velocity_m_s @ normal)[..., None] * normal
            mirrored = (image_m, radial(image_m, moving_m_s), -reflectivity * _gain(image_m))
            # A specular echo is aimed along one line of sight, so less of it leaves along another.
            routes += [(direct, mirrored, 0.6), (mirrored, direct, 0.6), (mirrored, mirrored, 0.6)]
        columns = [
            (out_m, back_m, out_m_s + back_m_s, amplitude * out_gain * back_gain * share)
            for (out_m, out_m_s, out_gain), (back_m, back_m_s, back_gain), share in routes
        ]
        joined = [np.concatenate(column, 1) for column in zip(*columns, strict=True)]
        strongest = np.arange(len(points_m))[:, None], np.argpartition(-np.abs(joined[3]), _PATHS, 1)[:, :_PATHS]
        return Paths(*(each[strongest] for each in joined))


def _gain(points_m: np.ndarray) -> np.ndarray:
    """One way: the antenna's pattern, over the distance."""
    distance_m = np.linalg.norm(points_m, axis=-1).clip(0.3)
    return (points_m[..., 1] / distance_m).clip(0) / distance_m
