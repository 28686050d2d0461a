"""A z-buffer renderer of augmented scenes, with a depth sensor's faults. Pixels count from the principal point."""

import math

import numpy as np

from mocap.compiled.jit import inline, kernel, routine

# A flat or bulging shape. `inverse` gives 1 / depth as a + b du + c dv from its centre, as a plane has.
# A `hole` returns no light. `rough_px` roughens its edge, and `rough_m` its surface.
SOLID = np.dtype(
    [
        ("centre_px", "f4", (2,)),
        ("half_px", "f4", (2,)),
        ("turn", "f4"),
        ("inverse", "f4", (3,)),
        ("bulge_m", "f4"),
        ("rough_px", "f4"),
        ("rough_m", "f4"),
        ("round", "?"),
        ("hole", "?"),
        ("used", "?"),
    ],
    align=True,
)
# A patch of real pixels, warped about the hips. `training.augmentation.warp` states the warp, which is undone here.
SPRITE = np.dtype(
    [
        ("patch", "i8", (5,)),
        ("hips", "f4", (3,)),
        ("place", "f4", (3,)),
        ("matrix", "f4", (2, 2)),
        ("stance", "f4", (3,)),
        ("relief", "f4", (3,)),
        ("bounds_px", "f4", (4,)),
        ("whole", "?"),
        ("used", "?"),
    ],
    align=True,
)
# `grain_m` is the quantisation at 1 m, which grows with depth squared; `shadow_px_m` is focal length times baseline.
SENSOR = np.dtype(
    [("frame_px", "f4", (4,)), ("grain_m", "f4"), ("shadow_px_m", "f4"), ("speckle", "f4"), ("seed", "u4")], align=True
)
_FAR_PLANE_M = 30.0  # Beyond the sensor's 10 m, so that it reads as no depth.


@kernel
def render(
    pixels: np.ndarray,
    solids: np.ndarray,
    sprites: np.ndarray,
    sensors: np.ndarray,
    windows_px: np.ndarray,
    depths_m: np.ndarray,
    owners: np.ndarray,
    drawn: np.ndarray,
) -> None:
    """Fills depths_m and owners (scene, v, u), which are 0 for the room, 1 for a hole, and 2 + a sprite's index.

    `drawn` (scene, sprite, 2) counts each one's pixels, and its visible ones.
    """
    for scene in range(len(depths_m)):
        depth_m, owner, window_px = depths_m[scene], owners[scene], windows_px[scene]
        for v in range(depth_m.shape[0]):
            for u in range(depth_m.shape[1]):
                depth_m[v, u], owner[v, u] = _FAR_PLANE_M, 0
        for index in range(solids.shape[1]):
            if solids[scene, index].used:
                _draw_solid(solids[scene, index], sensors[scene].seed + 977 * index, window_px, depth_m, owner)
        for index in range(sprites.shape[1]):
            sprite = sprites[scene, index]
            if sprite["used"]:
                drawn[scene, index, 0] = _draw_sprite(pixels, sprite, index + 2, window_px, depth_m, owner)
        _degrade(sensors[scene], window_px, depth_m, owner, drawn[scene])


@inline
def _noise(seed: int, u: int, v: int) -> float:
    """A hash of the pixel, from -1 to 1."""
    mixed = (seed + u * 374761393 + v * 668265263) & 0xFFFFFFFF
    mixed = ((mixed ^ (mixed >> 13)) * 1274126177) & 0xFFFFFFFF
    return ((mixed ^ (mixed >> 16)) & 0xFFFF) / 32768 - 1


@inline
def _span(low_px: float, high_px: float, first_px: float, step_px: float, count: int) -> tuple[int, int]:
    first = int(min(max((low_px - first_px) / step_px, 0), count))
    return first, int(min(max((high_px - first_px) / step_px + 2, 0), count))


@inline
def _grid(window_px: np.ndarray, depth_m: np.ndarray) -> tuple[float, float, float, float]:
    """The first pixel's u and v, and the steps."""
    step_u, step_v = (window_px[2] - window_px[0]) / depth_m.shape[1], (window_px[3] - window_px[1]) / depth_m.shape[0]
    return window_px[0] + step_u / 2, window_px[1] + step_v / 2, step_u, step_v


@routine
def _draw_solid(solid: np.void, seed: int, window_px: np.ndarray, depth_m: np.ndarray, owner: np.ndarray) -> None:
    first_u, first_v, step_u, step_v = _grid(window_px, depth_m)
    cos, sin = math.cos(solid["turn"]), math.sin(solid["turn"])
    centre_px, half_px = solid["centre_px"], solid["half_px"]
    a, b, c, rough_px = solid["inverse"][0], solid["inverse"][1], solid["inverse"][2], solid["rough_px"]
    reach_u = abs(cos) * half_px[0] + abs(sin) * half_px[1] + rough_px
    reach_v = abs(sin) * half_px[0] + abs(cos) * half_px[1] + rough_px
    left, right = _span(centre_px[0] - reach_u, centre_px[0] + reach_u, first_u, step_u, depth_m.shape[1])
    top, bottom = _span(centre_px[1] - reach_v, centre_px[1] + reach_v, first_v, step_v, depth_m.shape[0])
    per_u = 1 / half_px[0]
    per_v = 1 / half_px[1]
    bulge_m = solid["bulge_m"]
    is_round = solid["round"]
    for v in range(top, bottom):
        dv = first_v + v * step_v - centre_px[1]
        for u in range(left, right):
            du = first_u + u * step_u - centre_px[0]
            inverse = a + b * du + c * dv
            if inverse * (depth_m[v, u] + bulge_m) < 1:
                continue
            jitter = _noise(seed, int(du + 4096) // 5, int(dv + 4096) // 4) if rough_px else 0.0
            across = (cos * du + sin * dv + rough_px * jitter) * per_u
            along = (cos * dv - sin * du + rough_px * jitter) * per_v
            out = across * across + (along * along if is_round else 0.0)
            if out < 1 and abs(along) < 1:
                own_m = max(1 / inverse - bulge_m * math.sqrt(1 - out) + solid["rough_m"] * jitter, 0.4)
                if own_m < depth_m[v, u]:
                    depth_m[v, u], owner[v, u] = own_m, solid["hole"]


@routine
def _draw_sprite(
    pixels: np.ndarray, sprite: np.void, mark: int, window_px: np.ndarray, depth_m: np.ndarray, owner: np.ndarray
) -> int:
    first_u, first_v, step_u, step_v = _grid(window_px, depth_m)
    bounds_px, patch = sprite["bounds_px"], sprite["patch"]
    matrix, hips, place = sprite["matrix"], sprite["hips"], sprite["place"]
    left, right = _span(bounds_px[0], bounds_px[2], first_u, step_u, depth_m.shape[1])
    top, bottom = _span(bounds_px[1], bounds_px[3], first_v, step_v, depth_m.shape[0])
    scale, count = 1 / (matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]), 0
    stance, relief = sprite["stance"], sprite["relief"]
    for v in range(top, bottom):
        dv = (first_v + v * step_v - place[1]) * scale
        for u in range(left, right):
            du = (first_u + u * step_u - place[0]) * scale
            down = matrix[0, 0] * dv - matrix[1, 0] * du
            below = max(down, 0.0)
            parted = matrix[1, 1] * du - matrix[0, 1] * dv
            across = parted + stance[0] * below
            if across >= stance[2] * below:
                across = parted - stance[1] * below
                if across < stance[2] * below:  # Between the legs.
                    continue
            column, row = hips[0] + across + 0.5 - patch[1], hips[1] + down + 0.5 - patch[2]
            if 0 <= column < patch[3] and 0 <= row < patch[4]:
                stored = pixels[patch[0] + int(row) * patch[3] + int(column)]
                if stored > 0x7FFF or (stored and sprite["whole"]):
                    count += stored > 0x7FFF
                    own_m = place[2] + relief[0] * across + relief[1] * down
                    own_m = max(own_m + relief[2] * (1e-3 * (stored & 0x7FFF) - hips[2]), 0.3)
                    if own_m < depth_m[v, u] + 0.06:  # Feet sink a little into a floor.
                        depth_m[v, u], owner[v, u] = own_m, mark if stored > 0x7FFF else 0
    return count


@routine
def _degrade(sensor: np.void, window_px: np.ndarray, depth_m: np.ndarray, owner: np.ndarray, drawn: np.ndarray) -> None:
    """Holes, the projector's shadows beside near things, disparity quantisation, and the frame's edges."""
    first_u, first_v, step_u, step_v = _grid(window_px, depth_m)
    frame_px, seed, grain_m, shadow = sensor["frame_px"], sensor["seed"], sensor["grain_m"], sensor["shadow_px_m"]
    width = depth_m.shape[1]
    for v in range(depth_m.shape[0]):
        v_px, lit_px = first_v + v * step_v, -1e9
        for step in range(width):
            u = step if shadow >= 0 else width - 1 - step
            u_px = first_u + u * step_u
            inverse = 1 / depth_m[v, u]
            mark = owner[v, u]
            framed = frame_px[0] < u_px < frame_px[2] and frame_px[1] < v_px < frame_px[3]
            if framed and mark > 1:
                drawn[mark - 2, 1] += 1
            projected_px = step * step_u + abs(shadow) * inverse
            shaded, lit_px = projected_px < lit_px, max(lit_px, projected_px)
            noise = _noise(seed, u, v)
            if not framed or mark == 1 or (shaded and not mark) or inverse < 0.1 or abs(noise) < sensor["speckle"]:
                depth_m[v, u] = 0
            elif grain_m:
                depth_m[v, u] = 1 / (grain_m * math.floor(inverse / grain_m + 0.5 + 0.4 * noise))
