"""Augmentation: real people are moved, scaled, rotated, mirrored, and composited into synthetic rooms.

All its ranges are chosen, not fitted to data.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mocap.depth.body import FEET, HIPS, SKELETON, TORSO
from mocap.depth.pinhole import FOCAL_PX, Pinhole
from mocap.depth.silhouette import bounds_px
from mocap.depth.training.examples import Example, PersonPatches
from mocap.depth.training.render import SENSOR, SPRITE, render
from mocap.depth.training.rooms import random_rooms

PINHOLE = Pinhole()
_JOINING = (1, 0.35, 0.15, 0.08)  # The chance of a first, second, third and fourth person.
_NEAREST_M = 1.7
_FURTHEST_M = 6.0
_LEAST_VISIBLE = 0.35  # The share of a person that must be unoccluded to count.
_NARROWEST_PX = 8  # Of a box that counts.


@dataclass(frozen=True, eq=False)
class SyntheticScenes:
    """Arrays are (scene, person, ...), as PINHOLE sees them. The first person is the subject."""

    pixels: np.ndarray
    solids: np.ndarray
    sprites: np.ndarray
    sensors: np.ndarray
    present: np.ndarray
    uvd: np.ndarray
    boxes_px: np.ndarray

    def rendered(self, windows_px: np.ndarray, input_px: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Each scene's window in metres, and whether enough of each person shows in it."""
        depths_m = np.empty((len(self.uvd), *input_px[::-1]), "f4")
        drawn = np.zeros((*self.present.shape, 2), "i8")
        centred_px = (windows_px - np.tile(PINHOLE.centre_px, 2)).astype("f4")
        owners = np.empty(depths_m.shape, np.uint8)
        render(self.pixels, self.solids, self.sprites, self.sensors, centred_px, depths_m, owners, drawn)
        unjudged = ~self.sprites["used"] | self.sprites["whole"][:, :1]
        framed = (self.boxes_px[..., 2:] - self.boxes_px[..., :2] > _NARROWEST_PX).all(-1)
        return depths_m, self.present & framed & (unjudged | (drawn[..., 1] > _LEAST_VISIBLE * drawn[..., 0]))


def synthetic_examples(patches: PersonPatches, count: int) -> Iterator[Example]:
    """Whole frames, always the same ones. Joints beyond the frame have no label."""
    rng = np.random.default_rng(0)
    for first in range(0, count, 64):
        scenes = random_scenes(patches, min(count - first, 64), rng, empty=0.05, bare=0.0)
        depths_m, seen = scenes.rendered(np.tile(PINHOLE.box_px, (len(scenes.uvd), 1)), PINHOLE.size_px)
        uvd = np.where(PINHOLE.shows(scenes.uvd)[..., None], scenes.uvd, np.nan)
        corners_px = scenes.boxes_px.reshape(*seen.shape, 2, 2) + np.array([[0.5], [-0.5]])
        for depth_m, there, own, own_px in zip(depths_m, seen, uvd, corners_px, strict=True):
            yield Example((1e3 * depth_m).astype(np.uint16), PINHOLE, [], own[there], own[there], own_px[there])


def random_scenes(
    patches: PersonPatches, count: int, rng: np.random.Generator, empty: float = 0.0, bare: float = 0.25
) -> SyntheticScenes:
    """Of all scenes a share is `empty` of people, and one is `bare` of any room. A real room is kept half the time."""
    shape = (count, max(len(_JOINING), patches.group[:, 1].max()))
    subject = rng.integers(len(patches), size=count)
    first, group = patches.group[subject].T
    whole = (group > 1) | (patches.has_background[subject] & (rng.random(count) < 0.5))
    rows = rng.choice(alone, shape) if len(alone := np.flatnonzero(patches.group[:, 1] == 1)) else np.zeros(shape, int)
    order = np.arange(shape[1])
    together = order < group[:, None]
    rows = np.where(together, first[:, None] + ((subject - first)[:, None] + order) % group[:, None], rows)
    joins = (rng.random(shape) < np.pad(_JOINING, (0, shape[1] - len(_JOINING)))) & (len(alone) > 0)
    present = (together | (joins & ~whole[:, None])) & (whole | (rng.random(count) >= empty))[:, None]

    sprites, floor = _random_sprites(patches, rows, rng, whole)
    sprites["used"] = present & ~(together & (order > 0))
    sprites["whole"][:, 0] = whole
    warps = np.where(together, sprites[:, :1], sprites)
    uvd = warp(patches.uvd[rows], warps)
    mirrored = np.linalg.det(warps["matrix"]) < 0
    uvd[mirrored] = uvd[mirrored][:, SKELETON.mirrored]
    boxes_px = bounds_px(warp(patches.outlines_px[rows][..., [0, 1, 1]], warps)[..., :2])
    sprites["bounds_px"] = boxes_px + np.array([-1, -1, 1, 1]) * np.where(sprites["whole"], 1e4, 25)[..., None]

    roomed = ~whole & (rng.random(count) >= bare)
    solids = random_rooms(sprites["place"], present, *floor, rng)
    solids["used"] &= roomed[:, None]
    boxes_px = PINHOLE.clipped(boxes_px + np.tile(PINHOLE.centre_px, 2))
    uvd[..., :2] += PINHOLE.centre_px
    return SyntheticScenes(patches.pixels, solids, sprites, _random_sensors(roomed, rng), present, uvd, boxes_px)


def warp(uvd: np.ndarray, sprites: np.ndarray) -> np.ndarray:
    """From uvd (..., point, 3) in real frames to uvd in their synthetic scenes.

    Below the hips, `stance` has the slopes by which each side moves outwards, and that of the line between them.
    """
    offsets = uvd - sprites["hips"][..., None, :]
    stance = sprites["stance"][..., None, :]
    below = offsets[..., 1].clip(0)
    outwards = np.where(offsets[..., 0] < stance[..., 2] * below, -stance[..., 0], stance[..., 1])
    across = offsets[..., 0] + outwards * below
    pixels = np.stack([across, offsets[..., 1]], -1) @ sprites["matrix"].swapaxes(-1, -2)
    return sprites["place"][..., None, :] + np.concatenate([pixels, offsets @ sprites["relief"][..., None]], -1)


def _random_sprites(
    patches: PersonPatches, rows: np.ndarray, rng: np.random.Generator, whole: np.ndarray
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """And each camera's height and downward slope, by which all stand on one floor."""
    shape = (len(rows), rows.shape[1])
    sprites = np.zeros(rows.shape, SPRITE)
    uvd = patches.uvd[rows]
    hips = uvd[..., HIPS, :].mean(-2)
    hips = np.where(np.isnan(hips), uvd[..., TORSO, :], hips)
    sprites["patch"], sprites["hips"] = patches.patch[rows], hips
    per_m = FOCAL_PX / hips[..., 2]

    usual = whole | (rng.random(len(rows)) < 0.5)  # About as far as they really stood, where all of them is in view.
    near_original_m = hips[:, 0, 2] * rng.uniform(0.85, 1.2, len(rows))
    subject_m = np.where(usual, near_original_m, _NEAREST_M * (_FURTHEST_M / _NEAREST_M) ** rng.random(len(rows)))
    depth_m = (subject_m[:, None] + rng.uniform(-0.8, 1.8, shape)).clip(_NEAREST_M)
    depth_m[:, 0] = subject_m
    size = rng.uniform(0.85, 1.15, shape)
    scale, turn = size * hips[..., 2] / depth_m, rng.normal(0, 0.07, shape)
    wide = scale * rng.uniform(0.85, 1.18, shape) * rng.choice([-1, 1], shape)
    entries = [wide * np.cos(turn), -scale * np.sin(turn), wide * np.sin(turn), scale * np.cos(turn)]
    sprites["matrix"] = np.stack(entries, -1).reshape(*shape, 2, 2)
    feet = np.nan_to_num(uvd[..., FEET, :].mean(-2) - hips)
    stepping = (rng.random((*shape, 2)) < 0.25) & ((feet[..., 1] > 0.6 * per_m) & ~whole[:, None])[..., None]
    sprites["stance"][..., :2] = rng.uniform(0, 0.55, (*shape, 2)) * stepping
    sprites["stance"][..., 2] = feet[..., 0] / feet[..., 1].clip(1)

    legs_px = scale * np.nan_to_num(uvd[..., FEET, 1].max(-1) - hips[..., 1] + 0.08 * per_m, nan=0.9 * per_m)
    height_m, hips_v = rng.uniform(0.7, 2.0, len(rows)), rng.normal(10, 22, len(rows))
    slope = height_m / subject_m - (hips_v + legs_px[:, 0]) / FOCAL_PX
    u = rng.uniform(-150, 150, shape)
    u[:, 0] *= np.where(usual, 0.6, 1)
    crowding = (np.abs(u - u[:, :1]) < 0.4 * FOCAL_PX / subject_m[:, None]) & (np.arange(shape[1]) > 0)
    u = np.where(crowding, u[:, :1] + np.sign(u - u[:, :1]) * 0.5 * FOCAL_PX / subject_m[:, None], u)
    sprites["place"] = np.stack([u, FOCAL_PX * (height_m[:, None] / depth_m - slope[:, None]) - legs_px, depth_m], -1)
    leaning = np.stack([rng.normal(0, 0.12, shape), rng.normal(0.4 * slope[:, None], 0.07, shape)], -1)
    sprites["relief"] = np.concatenate([leaning / per_m[..., None], size[..., None]], -1)
    return sprites, (height_m, slope)


def _random_sensors(roomed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count, sensors = len(roomed), np.zeros(len(roomed), SENSOR)
    sensors["frame_px"] = PINHOLE.box_px - np.tile(PINHOLE.centre_px, 2)
    sensors["grain_m"] = rng.uniform(5e-4, 4e-3, count) * (rng.random(count) < 0.7) * roomed
    sensors["shadow_px_m"] = rng.uniform(-30, 30, count) * (rng.random(count) < 0.6)
    sensors["speckle"] = rng.uniform(0, 0.03, count) * (rng.random(count) < 0.2)
    sensors["seed"] = rng.integers(1 << 31, size=count)
    return sensors
