"""The `radar-pose` command. Its modules parse, call the library and print; they import it only when run."""

from mocap.cli.program import launch, program
from radar_pose.cli import align, dataset, heatmaps, node, simulate, train, use

app = program("radar-pose", "Human pose from radar, with labels from mocap. Start with `radar-pose train`.")
app.command()(node.node)
app.command()(heatmaps.heatmaps)
app.command()(simulate.simulate)
app.command()(align.align)
app.command()(dataset.dataset)
app.command()(train.train)
app.command("eval")(use.evaluate)
app.command()(use.predict)
app.command()(use.export)
app.command()(train.ablate)
app.command()(train.models)


def main() -> None:
    launch(app)
