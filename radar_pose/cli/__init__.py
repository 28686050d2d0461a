"""The `radar-pose` command. Its modules parse, call the library and print; they import it only when run."""

from mocap.kit.cli import launch, program
from radar_pose.cli import align, dataset, heatmaps, simulate

app = program("radar-pose", "Human pose from radar, with labels from mocap. Start with `radar-pose simulate`.")
app.command()(heatmaps.heatmaps)
app.command()(simulate.simulate)
app.command()(align.align)
app.command()(dataset.dataset)


def main() -> None:
    launch(app)
