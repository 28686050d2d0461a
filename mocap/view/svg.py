"""The charts of a calibration's report, as SVG. Matplotlib would add over a second to every calibration."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from mocap.calib.uncertainty import Uncertainty
from mocap.model.camera import Rig
from mocap.util.arrays import spread

Axis = tuple[str, float, float]  # Its label, and its values at the left or bottom and at the right or top.


_MAX_DOTS = 1500  # In one chart.
_RAMP = ("#1a9850", "#91cf60", "#d9ef8b", "#fee08b", "#fc8d59", "#d73027")  # From small errors to large.


def figure(caption: str, width: float, height: float, parts: Iterable[str]) -> str:
    return (
        f'<figure><svg viewBox="0 0 {width:.1f} {height:.1f}" width="{width:.0f}" role="img">{"".join(parts)}</svg>'
        f'<figcaption style="max-width:{width:.0f}px">{escape(caption)}</figcaption></figure>'
    )


def text(at: Iterable[float], words: str, anchor: str = "start") -> str:
    x, y = at
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str, tooltip: str = "") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect {place} fill="{colour}"><title>{tooltip}</title></rect>'


def lines(segments: np.ndarray, colour: str, width: float = 1) -> str:
    """(segment, 2, 2). A segment of no length is a dot."""
    path = "".join(
        f"M{a:.1f} {b:.1f}L{c:.1f} {d:.1f}"
        for a, b, c, d in segments.reshape(-1, 4).tolist()
        if np.isfinite(a + b + c + d)
    )
    return f'<path d="{path}" stroke="{colour}" stroke-width="{width}" stroke-linecap="round" fill="none"/>'


def chart(caption: str, size: Sequence[float], x: Axis, y: Axis, parts: Iterable[str], right: float = 12) -> str:
    """`parts`, which are drawn from (0, 0) to `size`, in a frame with ticks and labels."""
    width, height = size
    marks = [f'<rect width="{width:.1f}" height="{height:.1f}" fill="none" stroke="#888"/>']
    for value, share in _ticks(*x[1:]):
        marks += [text((share * width, height + 16), value, "middle"), _tick(share * width, height, 0, 4)]
    for value, share in _ticks(*y[1:]):
        marks += [text((-6, (1 - share) * height + 4), value, "end"), _tick(0, (1 - share) * height, -4, 0)]
    marks += [text((width / 2, height + 32), x[0], "middle"), text((-44, -12), y[0])]
    inner = ['<g transform="translate(46 26)">', *parts, *marks, "</g>"]
    return figure(caption, 46 + width + right, height + 64, inner)


def _ticks(first: float, last: float) -> list[tuple[str, float]]:
    """Round values, and how far along the axis each lies."""
    low, high = sorted((first, last))
    step = float(f"{(high - low) / 4:.1g}")
    values = step * np.arange(np.ceil(low / step), high // step + 1) + 0.0  # Adding 0 turns -0 into 0.
    return [(f"{value:g}", (value - first) / (last - first)) for value in values]


def _tick(x: float, y: float, dx: float, dy: float) -> str:
    return lines(np.array([x, y, x + dx, y + dy]), "#888")


def coverage(name: str, size_px: tuple[int, int], pixels: np.ndarray, residuals_px: np.ndarray) -> str:
    """Where a camera's observations lie, each with its residual drawn longer."""
    scale, shown = 250 / max(size_px), spread(len(pixels), _MAX_DOTS)
    gain = float(f"{6 / max(np.median(np.hypot(*residuals_px.T)) * scale, 0.012):.1g}")
    starts = pixels[shown] * scale
    residuals = lines(np.stack([starts, starts + residuals_px[shown] * scale * gain], 1), "#d95f02", 0.6)
    parts = residuals, lines(np.stack([starts, starts], 1), "#1f78b4", 2.5)
    axes = ("u (px)", 0, size_px[0]), ("v (px)", size_px[1], 0)
    return chart(f"{name}: residuals drawn {gain:g} times longer", [scale * each for each in size_px], *axes, parts)


def histogram(errors_px: np.ndarray) -> str:
    top_px = float(f"{max(np.quantile(errors_px, 0.98) * 1.3, 0.01):.2g}")
    counts = np.histogram(np.minimum(errors_px, top_px), 30, (0, top_px))[0]
    heights = 200 * counts / counts.max()
    bars = [_box(12 * index, 200 - height, 11, height, "#1f78b4") for index, height in enumerate(heights)]
    caption = f"All {len(errors_px):,} residuals, up to {errors_px.max():.2f} px. The last bar includes any beyond it."
    return chart(caption, (360, 200), ("reprojection error (px)", 0, top_px), ("observations", 0, counts.max()), bars)


def room(rig: Rig, points_m: np.ndarray) -> str:
    """The cameras and what they saw, from above and to one side, over a grid at z = 0."""
    screen_from_world = np.array([[0.87, 0.5, 0], [0.21, -0.37, -0.9]])
    everything_m = np.concatenate([rig.centres_m, points_m, np.zeros((1, 3))])
    reach_m = float(np.ptp(everything_m, axis=0).max())
    step_m = float(f"{reach_m / 6:.1g}")
    xs, ys = (step_m * np.arange(v.min() // step_m, np.ceil(v.max() / step_m) + 1) for v in everything_m.T[:2])
    grid_m = np.array([[[x, ys[0], 0], [x, ys[-1], 0]] for x in xs] + [[[xs[0], y, 0], [xs[-1], y, 0]] for y in ys])
    flat = np.concatenate([everything_m, grid_m.reshape(-1, 3)]) @ screen_from_world.T
    scale = float((np.array([440, 320]) / (np.ptp(flat, axis=0) + 1e-9)).min())

    def drawn(world_m: np.ndarray) -> np.ndarray:
        return (world_m @ screen_from_world.T - (flat.max(0) + flat.min(0)) / 2) * scale + [280, 200]

    dots = drawn(points_m[spread(len(points_m), _MAX_DOTS)])
    parts = [lines(drawn(grid_m), "#ddd"), lines(np.stack([dots, dots], 1), "#1f78b4", 5 if len(dots) < 100 else 1.5)]
    for axis, colour, name in zip(step_m * np.eye(3), ("#d73027", "#1a9850", "#4575b4"), "xyz", strict=True):
        parts += [lines(drawn(np.array([0 * axis, axis])), colour, 2), text(drawn(1.15 * axis), name)]
    for camera in rig:
        centre_m, corners_m = camera.centre_m, camera.corners_m(0.06 * reach_m)
        frustum_m = np.stack([np.tile(corners_m, (2, 1)), [*np.roll(corners_m, 1, 0), *[centre_m] * 4]], 1)
        parts += [lines(drawn(np.array([centre_m, centre_m * [1, 1, 0]])), "#bbb"), lines(drawn(frustum_m), "#222")]
        parts.append(text(drawn(centre_m) - [0, 8], camera.name, "middle"))
    return figure(f"The cameras and what they saw. The grid is z = 0, in steps of {step_m:g} m.", 560, 400, parts)


def heat_map(caption: str, grid: Uncertainty, values_mm: np.ndarray, rig: Rig) -> str:
    """One of the grid's maps, seen from above."""
    cell, cell_m = 336 / len(grid.xs_m), grid.xs_m[1] - grid.xs_m[0]
    finite = values_mm[np.isfinite(values_mm)]
    small_mm = np.quantile(finite, 0.1) if len(finite) else 1
    edges_mm = [float(f"{each:.2g}") for each in small_mm * 1.5 ** np.arange(1, len(_RAMP))]
    parts = [
        _box(column * cell, 336 - (row + 1) * cell, cell, cell, _RAMP[np.searchsorted(edges_mm, mm)], f"{mm:.1f} mm")
        for (row, column), mm in np.ndenumerate(values_mm)
        if np.isfinite(mm)
    ]
    left_m, bottom_m = grid.xs_m[0] - cell_m / 2, grid.ys_m[0] - cell_m / 2
    for camera in rig:
        x, y = (camera.centre_m[:2] - [left_m, bottom_m]) / cell_m * cell
        parts += [lines(np.array([x, 336 - y, x, 336 - y]), "#222", 7), text((x, 328 - y), camera.name, "middle")]
    for index, label in enumerate([*(f"under {each:g} mm" for each in edges_mm), "more"]):
        parts += [_box(344, 22 * index, 14, 14, _RAMP[index]), text((362, 12 + 22 * index), label)]
    axes = ("x (m)", left_m, grid.xs_m[-1] + cell_m / 2), ("y (m)", bottom_m, grid.ys_m[-1] + cell_m / 2)
    return chart(f"{caption}, at z = {grid.z_m:.2f} m.", (336, 336), *axes, parts, right=110)
