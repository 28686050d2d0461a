"""radar-pose heatmaps"""

from pathlib import Path
from typing import Annotated

import typer

from mocap.cli.options import JsonOption
from mocap.cli.terminal import print_json, print_remarks, progress
from radar_pose.cli.options import BoardOption, ConfigOption
from radar_pose.model.choices import Beamformer, Clutter, Window

_POINTS = 256  # Kept of a frame: as many as mm-Pose's 16 x 16 matrices hold.


def heatmaps(
    capture: Annotated[list[Path], typer.Argument(help="A raw capture, its parts in order, a folder, or a scene.")],
    config: ConfigOption = None,
    board: BoardOption = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: beside the capture.")] = None,
    method: Annotated[
        Beamformer, typer.Option(case_sensitive=False, help="How angles are found.")
    ] = Beamformer.BARTLETT,
    window: Annotated[Window, typer.Option(case_sensitive=False, help="For range and Doppler.")] = Window.HANN,
    clutter: Annotated[
        Clutter, typer.Option(case_sensitive=False, help="How still echoes are removed.")
    ] = Clutter.NONE,
    empty_room: Annotated[Path | None, typer.Option(help="A capture without people, to subtract.")] = None,
    angle_step: Annotated[float, typer.Option(help="In degrees.")] = 2.0,
    max_range: Annotated[float | None, typer.Option(help="In metres. Default: all.")] = None,
    doppler: Annotated[bool, typer.Option("--doppler", help="Also write range-Doppler maps.")] = False,
    points: Annotated[bool, typer.Option("--points", help="Also write point clouds and mm-Pose's matrices.")] = False,
    picture: Annotated[Path | None, typer.Option(help="Also draw a .png, or a video as .mp4.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Turn a raw capture into range-azimuth and range-elevation heatmaps."""
    from radar_pose.load.recording import open_recording
    from radar_pose.pipeline.heatmaps import write_heatmaps
    from radar_pose.signal.processor import Processing

    if picture:
        from mocap.util.files import check_picture_suffix
        from mocap.util.provenance import recording_result
        from radar_pose.pipeline.pictures import draw_heatmaps

        check_picture_suffix(picture, (".png", ".mp4"))
    clutter = Clutter.EMPTY_ROOM if empty_room else clutter
    how = Processing(
        method,
        window,
        clutter,
        angle_step,
        max_range_m=max_range,
        range_doppler=doppler,
        points=_POINTS if points else 0,
    )
    recording = open_recording(capture, config, board)
    radar, first = recording.radar, capture[0]
    output = output or (first / "heatmaps.h5" if first.is_dir() else first.with_suffix(".heatmaps.h5"))
    with progress("Heatmaps") as show:
        warnings = write_heatmaps(
            recording, output, how, open_recording(empty_room, radar) if empty_room else None, show
        )
    if picture:
        with progress("Drawing") as show, recording_result(picture):
            draw_heatmaps(output, picture, first.resolve().name, show)
    frames = next(iter(recording.captures.values())).frames
    if as_json:
        facts = {"frames": frames, "range_step_m": radar.range_step_m, "velocity_step_m_s": radar.velocity_step_m_s}
        files = {"output": output, "picture": picture}
        print_json(facts | {"simulated": radar.simulated, **files, "notes": radar.assumed, "warnings": warnings})
        return
    print(f"{first}: {frames} {'simulated ' if radar.simulated else ''}frames of {radar.described}")
    print(
        f"Range to {radar.range_m[-1]:.2f} m in steps of {100 * radar.range_step_m:.1f} cm; "
        f"velocity to {-radar.velocity_m_s[0]:.2f} m/s in steps of {radar.velocity_step_m_s:.2f}"
    )
    print_remarks(radar.assumed, warnings)
    print(f"Wrote {output}" + (f" and {picture}" if picture else ""))
