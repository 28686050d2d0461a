"""Small SVG figures for reports, without the import time of a plotting library."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from mocap.arrays import spread
from mocap.camera import Camera

_DOTS = 1500
_RAMP = ("#1a9850", "#91cf60", "#d9ef8b", "#fee08b", "#fc8d59", "#d73027")


def figure(caption: str, width: float, height: float, parts: Iterable[str], shown_px: float = 300) -> str:
    return (
        f'<figure><svg viewBox="0 0 {width:.1f} {height:.1f}" width="{shown_px:.0f}" role="img">{"".join(parts)}</svg>'
        f'<figcaption style="max-width:{shown_px:.0f}px">{escape(caption)}</figcaption></figure>'
    )


def text(at: Iterable[float], words: str, anchor: str = "start") -> str:
    x, y = at
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def lines(segments: np.ndarray, colour: str, width: float = 1) -> str:
    """(segment, 2, 2). A segment of no length is a dot."""
    path = "".join(
        f"M{a:.1f} {b:.1f}L{c:.1f} {d:.1f}"
        for a, b, c, d in segments.reshape(-1, 4).tolist()
        if np.isfinite(a + b + c + d)
    )
    return f'<path d="{path}" stroke="{colour}" stroke-width="{width}" stroke-linecap="round" fill="none"/>'


def coverage(name: str, size_px: tuple[int, int], pixels: np.ndarray, residuals_px: np.ndarray) -> str:
    """Where a camera's observations lie, each with its residual drawn longer."""
    scale, shown = 300 / max(size_px), spread(len(pixels), _DOTS)
    gain = float(f"{6 / max(np.median(np.hypot(*residuals_px.T)) * scale, 0.012):.1g}")
    starts = pixels[shown] * scale
    parts = (
        lines(np.stack([starts, starts + residuals_px[shown] * scale * gain], 1), "#d95f02", 0.6),
        lines(np.stack([starts, starts], 1), "#1f78b4", 2.5),
    )
    return figure(
        f"{name}: residuals drawn {gain:g} times longer",
        size_px[0] * scale,
        size_px[1] * scale,
        parts,
        size_px[0] * scale,
    )


def histogram(misses_px: np.ndarray) -> str:
    top_px = float(f"{max(np.quantile(misses_px, 0.98) * 1.3, 0.01):.2g}")
    counts = np.histogram(np.minimum(misses_px, top_px), 30, (0, top_px))[0]
    bars = [
        f'<rect x="{10 + 13 * i}" y="{140 - h:.1f}" width="12" height="{h:.1f}" fill="#1f78b4"/>'
        for i, h in enumerate(130 * counts / counts.max())
    ]
    labels = text((10, 156), "0"), text((400, 156), f"{top_px:g} px or more", "end")
    return figure(
        f"All {len(misses_px):,} residuals; the largest is {misses_px.max():.2f} px", 410, 164, [*bars, *labels], 410
    )


def room(cameras: Sequence[Camera], points_m: np.ndarray) -> str:
    """The cameras and what they saw, from above and to one side, over a grid at z = 0."""
    screen_from_world = np.array([[0.87, 0.5, 0], [0.21, -0.37, -0.9]])
    centres_m = np.array([camera.centre_m for camera in cameras])
    everything_m = np.concatenate([centres_m, points_m, np.zeros((1, 3))])
    reach_m = float(np.ptp(everything_m, axis=0).max())
    step_m = float(f"{reach_m / 6:.1g}")
    xs, ys = (
        step_m * np.arange(np.floor(each.min() / step_m), np.ceil(each.max() / step_m) + 1)
        for each in everything_m.T[:2]
    )
    grid_m = np.array([[[x, ys[0], 0], [x, ys[-1], 0]] for x in xs] + [[[xs[0], y, 0], [xs[-1], y, 0]] for y in ys])
    flat = np.concatenate([everything_m, grid_m.reshape(-1, 3)]) @ screen_from_world.T
    scale = float((np.array([440, 320]) / (np.ptp(flat, axis=0) + 1e-9)).min())

    def drawn(world_m: np.ndarray) -> np.ndarray:
        return (world_m @ screen_from_world.T - (flat.max(0) + flat.min(0)) / 2) * scale + [280, 200]

    dots = drawn(points_m[spread(len(points_m), _DOTS)])
    parts = [lines(drawn(grid_m), "#ddd"), lines(np.stack([dots, dots], 1), "#1f78b4", 5 if len(dots) < 100 else 1.5)]
    for axis, colour, name in zip(step_m * np.eye(3), ("#d73027", "#1a9850", "#4575b4"), "xyz", strict=True):
        parts += [lines(drawn(np.array([0 * axis, axis])), colour, 2), text(drawn(1.15 * axis), name)]
    for camera in cameras:
        corners_m = camera.corners_m(0.06 * reach_m)
        edges_m = [
            *zip(corners_m, np.roll(corners_m, 1, 0), strict=True),
            *((camera.centre_m, each) for each in corners_m),
        ]
        drop_m = np.array([camera.centre_m, camera.centre_m * [1, 1, 0]])
        parts += [
            lines(drawn(drop_m), "#bbb"),
            lines(drawn(np.array(edges_m)), "#222"),
            text(drawn(camera.centre_m) - [0, 8], camera.name, "middle"),
        ]
    return figure(f"The cameras and what they saw. The grid is z = 0, in steps of {step_m:g} m.", 560, 400, parts, 560)


def heat_map(caption: str, xs_m: np.ndarray, ys_m: np.ndarray, values_mm: np.ndarray, cameras: Sequence[Camera]) -> str:
    """`values_mm` is (y, x), seen from above."""
    cell = 336 / len(xs_m)
    finite = values_mm[np.isfinite(values_mm)]
    edges_mm = [
        float(f"{each:.2g}")
        for each in (np.quantile(finite, 0.1) if len(finite) else 1) * 1.5 ** np.arange(1, len(_RAMP))
    ]
    parts = [
        f'<rect x="{column * cell:.1f}" y="{336 - (row + 1) * cell:.1f}" width="{cell:.1f}" height="{cell:.1f}" '
        f'fill="{_RAMP[np.searchsorted(edges_mm, value)]}"><title>{value:.1f} mm</title></rect>'
        for (row, column), value in np.ndenumerate(values_mm)
        if np.isfinite(value)
    ]
    for camera in cameras:
        x, y = (camera.centre_m[:2] - [xs_m[0], ys_m[0]]) / (xs_m[1] - xs_m[0]) * cell + cell / 2
        parts += [lines(np.array([x, 336 - y] * 2), "#222", 7), text((x, 328 - y), camera.name, "middle")]
    labels = [f"under {each:g}" for each in edges_mm] + ["more"]
    for index, (colour, label) in enumerate(zip(_RAMP, labels, strict=True)):
        parts += [
            f'<rect x="346" y="{30 + 22 * index}" width="14" height="14" fill="{colour}"/>',
            text((365, 42 + 22 * index), label),
        ]
    span = f"x {xs_m[0]:.1f} to {xs_m[-1]:.1f} m, y {ys_m[0]:.1f} to {ys_m[-1]:.1f} m"
    return figure(f"{caption} From above: {span}.", 440, 336, [*parts, text((346, 18), "mm")], 440)
