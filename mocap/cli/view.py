"""mocap view"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mocap.cli.options import CalibrationOption, FramesOption, JsonOption, UnitOption, parse_frames
from mocap.cli.terminal import print_json, progress
from mocap.errors import InputError


def view(
    source: Annotated[Path, typer.Argument(metavar="SCENE", help="A scene, or a file of 3D poses alone.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write a .html, .png or .mp4 instead.")] = None,
    frames: FramesOption = None,
    poses: Annotated[Path | None, typer.Option(help="Poses to show in place of the scene's poses3d.h5.")] = None,
    truth: Annotated[Path | None, typer.Option(help="Poses to overlay. Default: the scene's truth.")] = None,
    calibration: CalibrationOption = None,
    unit: UnitOption = None,
    open3d: Annotated[bool, typer.Option("--open3d", help="Show it in an Open3D window.")] = False,
    host: Annotated[str, typer.Option(help="Any other address lets others on the network watch.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Or the next that is free.")] = 8080,
    as_json: JsonOption = False,
) -> None:
    """Look at a scene's skeletons, cameras and videos, in the browser."""
    import numpy as np

    from mocap.util.files import refuse_overwrite
    from mocap.util.provenance import recording_result
    from mocap.view.files import SUFFIXES, open_stage, save_view

    if output and (output.suffix.lower() not in SUFFIXES or open3d):
        raise InputError(f"{output}: --output takes a .html, .png or .mp4 file, and goes without --open3d.")
    first, last = parse_frames(frames)
    with progress(f"Reading {source}"):
        stage = open_stage(source, poses, truth, calibration, unit)
    instants = np.flatnonzero((stage.frames >= first) & (stage.frames <= last))
    if not len(instants):
        raise InputError(f"{source}: has frames {stage.frames[0]} to {stage.frames[-1]}. Give --frames among those.")
    if output:
        refuse_overwrite(output, stage.scene.sources if stage.scene else [])
        with progress(f"Drawing {output}") as show, recording_result(output):
            save_view(stage, output, instants, show)
        print_json({"output": output}) if as_json else print(f"Wrote {output}")
    elif open3d:
        from mocap.view.window import KEYS, Open3DWindow

        window = Open3DWindow(stage)
        window.show(int(instants[0]))
        print(KEYS, flush=True)
        window.run()
    else:
        import threading
        import webbrowser
        from contextlib import suppress

        from mocap.view.browser import Viewer

        viewer = Viewer(stage, host, port, int(instants[0]))
        print_json({"url": viewer.url}) if as_json else print(f"{stage.name} is at {viewer.url}  Ctrl-C stops it.")
        sys.stdout.flush()
        if sys.stdout.isatty():
            webbrowser.open(viewer.url)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
        viewer.stop()
