"""mocap demo"""

from pathlib import Path
from typing import Annotated

import typer

from mocap.cli.calibrate import write_calibration
from mocap.cli.options import JsonOption
from mocap.cli.reports import print_score, print_summary
from mocap.cli.terminal import print_json
from mocap.errors import InputError

_PEOPLE = 3
_CAMERAS = 6
_SECONDS = 10
_FPS = 30.0
_MARK = ".mocap-demo"


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the scene.")] = Path("mocap-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other people and cameras.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Simulate a lab, calibrate it, triangulate its people, and show the error. Needs no download."""
    import mocap
    from mocap.formats.calibration.calibration_toml import save_lenses
    from mocap.formats.calibration.targets_csv import write_targets
    from mocap.formats.scene.scene_folder import CALIBRATION_NAME, INTRINSICS_NAME, RESULT_NAME
    from mocap.pipeline.triangulate import Triangulation
    from mocap.simulate.motion import walking_people
    from mocap.simulate.rig import ring_rig
    from mocap.simulate.scene import simulate_scene, write_scene
    from mocap.simulate.targets import simulate_targets
    from mocap.util.files import replacing, visible_entries
    from mocap.view.drawing import Painter
    from mocap.view.files import save_image
    from mocap.view.stage import ViewerStage

    if visible_entries(output) and not (output / _MARK).exists():
        output = output / "mocap-demo"  # A folder with other things in it keeps them.
    if visible_entries(output) and not (output / _MARK).exists():
        raise InputError(f"{output}: holds files that the demo did not write. Choose another --output.")
    with replacing(output / _MARK):
        pass
    truth = walking_people(mocap.load_skeleton("coco17"), _PEOPLE, _SECONDS, _FPS, seed=seed)
    rig = ring_rig(_CAMERAS, 4.0, seed=seed)
    write_scene(output, simulate_scene(truth, rig, _FPS, seed=seed), truth)
    write_targets(output / "targets.csv", simulate_targets(rig, seed=seed))
    save_lenses({camera.name: camera.lens for camera in rig}, output / INTRINSICS_NAME)
    (output / CALIBRATION_NAME).unlink()  # The true poses must not reach the result.

    calibration = mocap.calibrate_targets(output / "targets.csv")
    write_calibration(
        calibration, output / CALIBRATION_NAME, [output / "targets.csv", output / INTRINSICS_NAME], as_json
    )

    report, scene = Triangulation().run(output, output / RESULT_NAME), mocap.load_scene(output)
    poses = mocap.load_poses(output)
    score, picture = mocap.score_poses(poses, truth), output / "demo.png"
    title = f"{_PEOPLE} simulated people, {_CAMERAS} cameras: {score.mpjpe_mm:.0f} mm mean joint error"
    save_image(picture, Painter(ViewerStage(scene.name, poses, scene, truth=truth)).sheet(len(scene) // 2, title))
    if as_json:
        print_json(
            score.figures()
            | {"simulated": True, "scene": output, "picture": picture, "calibration": calibration.figures()}
        )
        return
    print()
    print_summary(report)
    print("Against the simulation's truth:")
    print_score(score)
    print(f"\nWrote the scene to {output} and a picture to {picture}")
    print(f"Next: mocap view {output} --output demo.mp4, or mocap export {output} --format csv")
