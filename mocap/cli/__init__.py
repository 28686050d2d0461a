"""The `mocap` command. Its modules parse, call the library and print; they import it only when run."""

from mocap.cli import (
    calibrate,
    calibration_tools,
    check,
    demo,
    depth,
    detect,
    evaluate,
    export,
    panoptic,
    record,
    run,
    triangulate,
    view,
)
from mocap.cli.program import launch, program

app = program("mocap", "3D human-pose ground truth from a few cheap cameras. Start with `mocap demo`.")
app.command()(demo.demo)
app.command()(calibration_tools.board)
app.command()(calibrate.intrinsics)
app.command()(calibration_tools.label)
app.command()(calibrate.calibrate)
app.command()(calibration_tools.convert)
app.command()(record.node)
app.command()(record.record)
app.command()(run.run)
app.command()(detect.detect)
app.command()(check.check)
app.command()(triangulate.triangulate)
app.command()(view.view)
app.command()(export.export)
app.add_typer(depth.app, name="depth")
app.command("eval")(evaluate.evaluate)
app.command("eval-left-out")(evaluate.left_out)
app.command("eval-panoptic")(panoptic.evaluate)
app.command("fetch-panoptic")(panoptic.fetch)


def main() -> None:
    launch(app)
