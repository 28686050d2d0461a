"""A run's errors, and some of the frames that it was scored on."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from mocap.depth.body import SKELETON
from mocap.depth.pictures import draw_frame
from mocap.depth.training.evaluate import Evaluation
from mocap.util.files import save_figure


def draw_evaluation(found: Evaluation, title: str, path: Path) -> None:
    figure = Figure((15, 9.5), layout="constrained")
    figure.suptitle(title + ". Blue crosses are the labels", parse_math=False)
    above, below = figure.subfigures(2, squeeze=False, height_ratios=(3, 2)).ravel()
    cells = above.subplots(2, 4).ravel()
    for axes, (example, own) in zip(cells, found.shown, strict=False):
        draw_frame(axes, example.depth_mm, example.pinhole, own.points_m, np.arange(len(own.points_m)))
        boxes_px = own.candidates[: len(own.points_m)].T
        axes.plot(boxes_px[[0, 2, 2, 0, 0]], boxes_px[[1, 1, 3, 3, 1]], color="gold", linewidth=0.8)
        axes.scatter(*example.uvd[..., :2].T, s=12, c="deepskyblue", marker="+", linewidths=0.8, zorder=4)
    cells[len(found.shown) - 1].set_title("the worst")
    for axes in cells[len(found.shown) :]:
        axes.axis("off")

    curves, bars = below.subplots(1, 2, width_ratios=(1, 2))
    known, limits_cm = np.isfinite(found.true_m[..., 0]), np.linspace(0, 25, 101)
    ways = {"two stages": found.found_m, "fixed depth behind the surface": found.on_surface_m}
    ways |= {} if found.cluttered else {"mean pose on the silhouette": found.mean_pose_m}
    for index, (name, points_m) in enumerate(ways.items()):
        errors_cm = 100 * np.linalg.norm(points_m - found.true_m, axis=-1)
        curves.plot(limits_cm, 100 * np.searchsorted(np.sort(errors_cm[known]), limits_cm) / known.sum(), label=name)
        within = 100 * (errors_cm < 10).sum(0) / known.sum(0).clip(1)
        bars.bar(np.arange(len(SKELETON)) + 0.28 * (index - 1), within, 0.28)
    curves.set(xlabel="distance in 3D (cm)", ylabel="joints within it (%)", xlim=(0, 25), ylim=(0, 100))
    curves.legend(loc="lower right")
    curves.grid(alpha=0.3)
    bars.set(ylabel="within 10 cm (%)", ylim=(0, 100))
    names = [joint.replace("_", " ") for joint in SKELETON.joints]
    bars.set_xticks(range(len(names)), names, rotation=35, ha="right")
    save_figure(figure, path, dpi=90)
