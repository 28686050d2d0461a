"""An evaluation as a picture."""

from pathlib import Path

import numpy as np

from mocap.util.files import save_figure
from radar_pose.pipeline.pictures import draw_bones, titled
from radar_pose.training.evaluate import Evaluation

_PERCENTILES = (10, 30, 50, 70, 90)


def draw_evaluation(found: Evaluation, title: str, path: Path) -> None:
    """Each joint's error, and frames from good to bad, from the front and from the side."""
    figure, joints = titled(title, found.simulated, (16, 7)), found.skeleton.joints
    bars, poses = figure.subfigures(1, 2, squeeze=False, width_ratios=[1, 3])[0]
    axes = bars.subplots()
    for shift, baseline, label, colour in ((-0.2, False, "network", "tab:red"), (0.2, True, "mean pose", "silver")):
        table = found.table_cm(baseline)
        means_cm = [table.get(name, {}).get("mean", 0) for name in joints]
        axes.barh(np.arange(len(joints)) + shift, means_cm, 0.4, color=colour, label=label)
    axes.set_yticks(range(len(joints)), joints)
    axes.set(xlabel="mean error (cm)", ylim=(len(joints) - 0.5, -0.5))
    bars.legend(loc="outside lower center", ncols=2)
    errors_m = np.nanmean(found.errors_m(), 1)
    panels = poses.subplots(2 if found.in_3d else 1, len(_PERCENTILES), sharey=True, squeeze=False)
    for column, percentile in zip(panels.T, _PERCENTILES, strict=True):
        row = np.argsort(errors_m)[len(errors_m) * percentile // 100]
        column[0].set_title(f"{percentile}th percentile: {100 * errors_m[row]:.1f} cm", size=10)
        for across, axes in enumerate(column):
            for poses_m, colour, label in ((found.labels_m, "teal", "label"), (found.found_m, "tab:red", "network")):
                draw_bones(axes, found.skeleton, poses_m[[row], :, across], poses_m[[row], :, 2], colour, label)
            middle_m = np.nanmean(found.labels_m[row, :, across])
            axes.set(xlabel=f"{'xy'[across]} (m)", xlim=(middle_m - 0.8, middle_m + 0.8), aspect=1)
    for axes in panels[:, 0]:
        axes.set_ylabel("z (m)")
    poses.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    save_figure(figure, path)
