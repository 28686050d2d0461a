"""Random scenes from real people: each moved, resized, turned and mirrored, in company, in a made-up room."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mocap.depth.body import FEET, HIPS, SKELETON, TORSO
from mocap.depth.pinhole import FOCAL_PX, Pinhole
from mocap.depth.silhouette import bounds_px
from mocap.depth.training.examples import Cast, Example
from mocap.depth.training.paint import FIGURE, SENSOR, paint
from mocap.depth.training.rooms import random_rooms

PINHOLE = Pinhole()
_JOINING = (1, 0.35, 0.15, 0.08)  # The chance of a first, second, third and fourth person.
_NEAREST_M, _FURTHEST_M = 1.7, 6.0
_SEEN, _NARROWEST_PX = 0.35, 8  # Whoever shows less of themselves does not count.


@dataclass(frozen=True, eq=False)
class Scenes:
    """Arrays are (scene, person, ...), as PINHOLE sees them. The first person is the subject."""

    pixels: np.ndarray
    solids: np.ndarray
    figures: np.ndarray
    sensors: np.ndarray
    present: np.ndarray
    spots: np.ndarray
    boxes_px: np.ndarray

    def painted(self, windows_px: np.ndarray, input_px: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Each scene's window in metres, and whether enough of each person shows in it."""
        depths_m, drawn = np.empty((len(self.spots), *input_px[::-1]), "f4"), np.zeros((*self.present.shape, 2), "i8")
        centred_px = (windows_px - np.tile(PINHOLE.centre_px, 2)).astype("f4")
        owners = np.empty(depths_m.shape, np.uint8)
        paint(self.pixels, self.solids, self.figures, self.sensors, centred_px, depths_m, owners, drawn)
        unjudged = ~self.figures["used"] | self.figures["whole"][:, :1]
        framed = (self.boxes_px[..., 2:] - self.boxes_px[..., :2] > _NARROWEST_PX).all(-1)
        return depths_m, self.present & framed & (unjudged | (drawn[..., 1] > _SEEN * drawn[..., 0]))


def staged_examples(cast: Cast, count: int) -> Iterator[Example]:
    """Whole frames, always the same ones. Joints beyond the frame have no label."""
    rng = np.random.default_rng(0)
    for first in range(0, count, 64):
        scenes = random_scenes(cast, min(count - first, 64), rng, empty=0.05, bare=0.0)
        depths_m, seen = scenes.painted(np.tile(PINHOLE.box_px, (len(scenes.spots), 1)), PINHOLE.size_px)
        spots = np.where(PINHOLE.shows(scenes.spots)[..., None], scenes.spots, np.nan)
        corners_px = scenes.boxes_px.reshape(*seen.shape, 2, 2) + np.array([[0.5], [-0.5]])
        for depth_m, there, own, own_px in zip(depths_m, seen, spots, corners_px, strict=True):
            yield Example((1e3 * depth_m).astype(np.uint16), PINHOLE, [], own[there], own[there], own_px[there])


def random_scenes(cast: Cast, count: int, rng: np.random.Generator, empty: float = 0.0, bare: float = 0.25) -> Scenes:
    """Of all scenes a share is `empty` of people, and one is `bare` of any room. A real room is kept half the time."""
    shape, subject = (count, max(len(_JOINING), cast.company[:, 1].max())), rng.integers(len(cast), size=count)
    first, company = cast.company[subject].T
    whole = (company > 1) | (cast.roomed[subject] & (rng.random(count) < 0.5))
    rows = rng.choice(alone, shape) if len(alone := np.flatnonzero(cast.company[:, 1] == 1)) else np.zeros(shape, int)
    order = np.arange(shape[1])
    together = order < company[:, None]
    rows = np.where(together, first[:, None] + ((subject - first)[:, None] + order) % company[:, None], rows)
    joins = rng.random(shape) < np.pad(_JOINING, (0, shape[1] - len(_JOINING))) * bool(len(alone))
    present = (together | (joins & ~whole[:, None])) & (whole | (rng.random(count) >= empty))[:, None]

    figures, floor = _figures(cast, rows, rng, whole)
    figures["used"], figures["whole"][:, 0] = present & ~(together & (order > 0)), whole
    warps = np.where(together, figures[:, :1], figures)
    spots = moved(cast.spots[rows], warps)
    mirrored = np.linalg.det(warps["matrix"]) < 0
    spots[mirrored] = spots[mirrored][:, SKELETON.mirrored]
    boxes_px = bounds_px(moved(cast.outlines_px[rows][..., [0, 1, 1]], warps)[..., :2])
    figures["bounds_px"] = boxes_px + np.array([-1, -1, 1, 1]) * np.where(figures["whole"], 1e4, 25)[..., None]

    roomed = ~whole & (rng.random(count) >= bare)
    solids = random_rooms(figures["place"], present, *floor, rng)
    solids["used"] &= roomed[:, None]
    boxes_px = PINHOLE.clipped(boxes_px + np.tile(PINHOLE.centre_px, 2))
    spots[..., :2] += PINHOLE.centre_px
    return Scenes(cast.pixels, solids, figures, _sensors(roomed, rng), present, spots, boxes_px)


def moved(spots: np.ndarray, figures: np.ndarray) -> np.ndarray:
    """Spots (..., spot, 3) of real frames, in their scenes.

    Below the hips, `stance` has the slopes by which each side moves outwards, and that of the line between them.
    """
    offsets, stance = spots - figures["hips"][..., None, :], figures["stance"][..., None, :]
    below = offsets[..., 1].clip(0)
    across = (
        offsets[..., 0] + np.where(offsets[..., 0] < stance[..., 2] * below, -stance[..., 0], stance[..., 1]) * below
    )
    pixels = np.stack([across, offsets[..., 1]], -1) @ figures["matrix"].swapaxes(-1, -2)
    return figures["place"][..., None, :] + np.concatenate([pixels, offsets @ figures["relief"][..., None]], -1)


def _figures(
    cast: Cast, rows: np.ndarray, rng: np.random.Generator, whole: np.ndarray
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """And each camera's height and downward slope, by which all stand on one floor."""
    shape, figures, spots = (len(rows), rows.shape[1]), np.zeros(rows.shape, FIGURE), cast.spots[rows]
    hips = spots[..., HIPS, :].mean(-2)
    figures["patch"], figures["hips"] = cast.patch[rows], (hips := np.where(np.isnan(hips), spots[..., TORSO, :], hips))
    per_m = FOCAL_PX / hips[..., 2]

    usual = whole | (rng.random(len(rows)) < 0.5)  # About as far as they really stood, where all of them is in view.
    subject_m = np.where(
        usual,
        hips[:, 0, 2] * rng.uniform(0.85, 1.2, len(rows)),
        _NEAREST_M * (_FURTHEST_M / _NEAREST_M) ** rng.random(len(rows)),
    )
    depth_m = (subject_m[:, None] + rng.uniform(-0.8, 1.8, shape)).clip(_NEAREST_M)
    depth_m[:, 0] = subject_m
    size = rng.uniform(0.85, 1.15, shape)
    scale, turn = size * hips[..., 2] / depth_m, rng.normal(0, 0.07, shape)
    wide = scale * rng.uniform(0.85, 1.18, shape) * rng.choice([-1, 1], shape)
    entries = [wide * np.cos(turn), -scale * np.sin(turn), wide * np.sin(turn), scale * np.cos(turn)]
    figures["matrix"] = np.stack(entries, -1).reshape(*shape, 2, 2)
    feet = np.nan_to_num(spots[..., FEET, :].mean(-2) - hips)
    stepping = (rng.random((*shape, 2)) < 0.25) & ((feet[..., 1] > 0.6 * per_m) & ~whole[:, None])[..., None]
    figures["stance"][..., :2] = rng.uniform(0, 0.55, (*shape, 2)) * stepping
    figures["stance"][..., 2] = feet[..., 0] / feet[..., 1].clip(1)

    legs_px = scale * np.nan_to_num(spots[..., FEET, 1].max(-1) - hips[..., 1] + 0.08 * per_m, nan=0.9 * per_m)
    height_m, hips_v = rng.uniform(0.7, 2.0, len(rows)), rng.normal(10, 22, len(rows))
    slope = height_m / subject_m - (hips_v + legs_px[:, 0]) / FOCAL_PX
    u = rng.uniform(-150, 150, shape)
    u[:, 0] *= np.where(usual, 0.6, 1)
    crowding = (np.abs(u - u[:, :1]) < 0.4 * FOCAL_PX / subject_m[:, None]) & (np.arange(shape[1]) > 0)
    u = np.where(crowding, u[:, :1] + np.sign(u - u[:, :1]) * 0.5 * FOCAL_PX / subject_m[:, None], u)
    figures["place"] = np.stack([u, FOCAL_PX * (height_m[:, None] / depth_m - slope[:, None]) - legs_px, depth_m], -1)
    leaning = np.stack([rng.normal(0, 0.12, shape), rng.normal(0.4 * slope[:, None], 0.07, shape)], -1)
    figures["relief"] = np.concatenate([leaning / per_m[..., None], size[..., None]], -1)
    return figures, (height_m, slope)


def _sensors(roomed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count, sensors = len(roomed), np.zeros(len(roomed), SENSOR)
    sensors["frame_px"] = PINHOLE.box_px - np.tile(PINHOLE.centre_px, 2)
    sensors["grain_m"] = rng.uniform(5e-4, 4e-3, count) * (rng.random(count) < 0.7) * roomed
    sensors["shadow_px_m"] = rng.uniform(-30, 30, count) * (rng.random(count) < 0.6)
    sensors["speckle"] = rng.uniform(0, 0.03, count) * (rng.random(count) < 0.2)
    sensors["seed"] = rng.integers(1 << 31, size=count)
    return sensors
