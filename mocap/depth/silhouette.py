"""A labelled person's pixels by region growing, and the repair of labels that lie beside them, as in the depth paper.

Growth runs into whatever touches the body, so it is confined to capsules round the skeleton.
"""

import cv2
import numpy as np

from mocap.depth.body import FEET, HIPS, KNEES, SKELETON, TORSO
from mocap.depth.pinhole import FOCAL_PX, Pinhole

_STEP_MM = 90  # The most between neighbouring pixels of one surface. These values are chosen.
_REACH_M = 0.45  # The capsules' radius.
_SHIN_REACH_M = 0.22  # Less at the shins, which are near the floor.
_SOLE_M = 0.05  # Below the lowest foot or knee, where the floor begins.
_THICKNESS_M = 0.2  # A joint seeds growth if the surface at its pixel is this near it.
_SHINS = np.isin(SKELETON.bone_pairs, FEET).any(1)


def silhouette(depth_mm: np.ndarray, uvd: np.ndarray, pinhole: Pinhole) -> np.ndarray:
    """(v, u), true on the person."""
    grown = np.zeros(depth_mm.shape, bool)
    margin_px = FOCAL_PX * _REACH_M / np.nanmin(uvd[:, 2])
    (left, top), (right, bottom) = (
        each.clip(0, pinhole.size_px).astype(int)
        for each in (np.nanmin(uvd[:, :2], 0) - margin_px, np.nanmax(uvd[:, :2], 0) + margin_px)
    )
    part_mm = depth_mm[top:bottom, left:right]
    v, u = np.nonzero((part_mm > 0) & (part_mm < 1e3 * (np.nanmax(uvd[:, 2]) + _REACH_M)))
    points_m = pinhole.unproject(np.column_stack([u + left, v + top, 1e-3 * part_mm[v, u]])).astype("f4")
    joints_m = pinhole.unproject(uvd).astype("f4")
    if not (near := _near_skeleton(points_m, joints_m)).any():
        return grown
    v, u, allowed_mm = v[near], u[near], np.zeros(part_mm.shape, "f4")
    allowed_mm[v, u] = part_mm[v, u]
    mask = np.zeros(np.add(part_mm.shape, 2), np.uint8)
    # The torso comes first. A limb that crosses the body can cut a part off, which its own joint then seeds.
    for joint in (TORSO, *np.flatnonzero(np.isfinite(uvd[:, 0]))):
        seed_u, seed_v = uvd[joint, :2].round().astype(int) - (left, top)
        if joint == TORSO:
            nearest = np.argmin(((points_m[near] - joints_m[TORSO]) ** 2).sum(1))
            seed_u, seed_v = u[nearest], v[nearest]
        inside = 0 <= seed_u < right - left and 0 <= seed_v < bottom - top
        if inside and not mask[seed_v + 1, seed_u + 1]:
            on_body = abs(1e-3 * allowed_mm[seed_v, seed_u] - uvd[joint, 2]) < _THICKNESS_M
            if on_body or joint == TORSO:
                flags = 8 | cv2.FLOODFILL_MASK_ONLY | 1 << 8
                cv2.floodFill(allowed_mm, mask, (int(seed_u), int(seed_v)), 0, _STEP_MM, _STEP_MM, flags)
    grown[top:bottom, left:right] = mask[1:-1, 1:-1]
    return grown


def _near_skeleton(points_m: np.ndarray, joints_m: np.ndarray) -> np.ndarray:
    """By each point's squared distance from each bone, expanded into matrix products for speed."""
    points_m, joints_m = points_m - joints_m[TORSO], joints_m - joints_m[TORSO]
    start_m, end_m = joints_m[SKELETON.bone_pairs.T]
    along_m = end_m - start_m
    squares = (along_m**2).sum(1, keepdims=True) + 1e-9
    onto = along_m @ points_m.T - (along_m * start_m).sum(1, keepdims=True)
    share = (onto / squares).clip(0, 1)
    apart = np.einsum("ij,ij->i", points_m, points_m) - 2 * start_m @ points_m.T + (start_m**2).sum(1, keepdims=True)
    reach_m = np.where(_SHINS, _SHIN_REACH_M, _REACH_M)[:, None]
    near = (apart - share * (2 * onto - share * squares) < reach_m**2).any(0)
    down = joints_m[FEET].mean(0) - joints_m[HIPS].mean(0)
    down /= np.linalg.norm(down) + 1e-9
    return near & ~(points_m @ down > (joints_m[[*FEET, *KNEES]] @ down).max() + _SOLE_M)


def repaired(uvd: np.ndarray, person: np.ndarray, depth_mm: np.ndarray, pinhole: Pinhole) -> np.ndarray:
    """Joints in empty space move to the person's nearest pixel. Those hidden by something, or out of view, stay."""
    uvd, shown = uvd.copy(), np.flatnonzero(pinhole.shows(uvd))
    u, v = uvd[shown, :2].round().astype(int).T
    hidden = (depth_mm[v, u] > 0) & (1e-3 * depth_mm[v, u] < uvd[shown, 2])
    if len(stray := shown[~person[v, u] & ~hidden]):
        pixels = cv2.findNonZero(person.view(np.uint8)).reshape(-1, 2)
        uvd[stray, :2] = pixels[((pixels - uvd[stray, None, :2]) ** 2).sum(-1).argmin(1)]
    return uvd


def outline_px(person: np.ndarray, uvd: np.ndarray, pinhole: Pinhole) -> np.ndarray:
    """(16, 2): the furthest of the person's pixels and shown joints in each direction. They bound any turned copy."""
    hull = cv2.convexHull(cv2.findNonZero(person.view(np.uint8))).reshape(-1, 2)
    pixels = np.concatenate([hull, uvd[pinhole.shows(uvd), :2]])
    angles = np.arange(16) * np.pi / 8
    return pixels[(pixels @ np.array([np.cos(angles), np.sin(angles)])).argmax(0)]


def bounds_px(outlines_px: np.ndarray) -> np.ndarray:
    return np.concatenate([outlines_px.min(-2) - 0.5, outlines_px.max(-2) + 0.5], -1)
