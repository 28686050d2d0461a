"""Depth frames with the people who were found in them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mocap.depth.body import SKELETON
from mocap.depth.footage import DepthFootage
from mocap.depth.pinhole import Pinhole
from mocap.model.poses import Poses
from mocap.util.arrays import spread
from mocap.util.files import save_figure
from mocap.util.palette import colours_of


def draw_frame(axes: Axes, depth_mm: np.ndarray, pinhole: Pinhole, points_m: np.ndarray, people: np.ndarray) -> None:
    """The right side of a body has white joints."""
    axes.imshow(np.ma.masked_equal(depth_mm, 0), cmap="bone_r", interpolation="nearest")
    axes.set(facecolor="black", xticks=[], yticks=[], autoscale_on=False)
    right = np.char.startswith(SKELETON.joints, "right")
    for uvd, colour in zip(pinhole.project(points_m), colours_of(people + 1) / 255, strict=True):
        axes.plot(*uvd[SKELETON.bone_pairs, :2].T, color=colour, linewidth=1.5)
        fills = np.where(right[:, None], 1, colour)
        axes.scatter(uvd[:, 0], uvd[:, 1], s=14, c=fills, edgecolors=[colour], zorder=3)


def draw_poses(footage: Sequence[DepthFootage], poses: Poses, path: Path) -> None:
    """On up to six frames."""
    frames = [(each, index) for each in footage for index in range(len(each))]
    shown = [frames[each] for each in spread(len(frames), 6)]
    columns, rows = min(len(shown), 3), -(-len(shown) // 3)
    figure = Figure((5 * columns, 4 * rows), layout="constrained")
    for place, (each, index) in enumerate(shown):
        own = poses[poses.in_frame(each.frame[index])]
        axes = figure.add_subplot(rows, columns, place + 1)
        depth_mm = next(each.frames_mm(np.array([index])))
        draw_frame(axes, depth_mm, each.pinhole, each.placed.from_world(own.points_m), own.person)
        axes.set_title(f"frame {each.frame[index]}")
    save_figure(figure, path, dpi=90)
