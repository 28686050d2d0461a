"""Error for each joint, and against the number of cameras."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from mocap.evaluate.metrics import Score
from mocap.evaluate.published import THESIS_MEAN_CM, thesis_column
from mocap.util.files import save_figure


def save_error_plots(path: Path, scores: Mapping[int, Score], cameras: int, title: str) -> None:
    """`scores` is by number of cameras, and the joints are drawn for `cameras` of them."""
    figure = Figure((13, 5.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    by_joint, by_count = figure.subplots(1, 2, width_ratios=(3, 2))

    joints = scores[cameras].per_joint_mm()
    published_cameras, published_cm = thesis_column(cameras)
    places = np.arange(len(joints))
    ours_cm = [each["mean"] / 10 for each in joints.values()]
    by_joint.bar(places - 0.2, ours_cm, 0.4, label=f"this run, {cameras} cameras")
    label = f"thesis, {published_cameras} cameras, on its own scene"
    by_joint.bar(places + 0.2, [published_cm[joint] for joint in joints], 0.4, color="0.7", label=label)
    by_joint.set_xticks(places, [joint.replace("_", " ") for joint in joints], rotation=50, ha="right")
    by_joint.set(ylabel="mean error (cm)", title="By joint")
    by_joint.margins(y=0.18)
    by_joint.legend(loc="upper left")

    counts = sorted(scores)
    errors_cm = [scores[count].mpjpe_mm / 10 for count in counts]
    by_count.plot(counts, errors_cm, "o-", label="this run, with its recall")
    for count, error_cm in zip(counts, errors_cm, strict=True):
        recall = f"{scores[count].recall:.3f}"
        by_count.annotate(recall, (count, error_cm), (4, 5), textcoords="offset points", size="small")
    means_cm = [np.mean(list(column.values())) for column in THESIS_MEAN_CM.values()]
    by_count.plot(list(THESIS_MEAN_CM), means_cm, "s", color="0.6", label="thesis, on its own scene")
    by_count.margins(0.1)
    by_count.set(xlabel="cameras", ylabel="mean error (cm)", title="By number of cameras", xticks=counts)
    by_count.set_ylim(bottom=0)
    by_count.legend(loc="lower left")
    save_figure(figure, path, dpi=110)
