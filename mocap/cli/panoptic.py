"""mocap eval-panoptic, and mocap fetch-panoptic"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.cli.options import (
    CheckpointOption,
    FinderOption,
    JsonOption,
    LinkageOption,
    MethodOption,
    ModelOption,
    model_choice,
)
from mocap.cli.reports import print_joint_errors, print_lag, print_score
from mocap.cli.terminal import number, print_json, print_table, progress
from mocap.errors import InputError
from mocap.model.choices import DEFAULT_METHOD, Linkage

if TYPE_CHECKING:
    from mocap.evaluate.metrics import Score
    from mocap.evaluate.panoptic import PanopticSequence, SequenceResult

FOLDER = Path("panoptic")
SERVER = "http://domedb.perception.cs.cmu.edu/webdata/dataset"
_IF_MISSING = "Check the sequence's name; not all have truth."

CamsOption = Annotated[str, typer.Option(help="A number of HD cameras, as 6, or a list of them, as 3,6,12.")]


def evaluate(
    sequences: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SEQUENCE]...", help="Folders, or names in ./panoptic. Default: all there."),
    ] = None,
    cams: CamsOption = "6",
    method: MethodOption = DEFAULT_METHOD,
    linkage: LinkageOption = Linkage.AVERAGE,
    model: ModelOption = None,
    checkpoint: CheckpointOption = None,
    finder: FinderOption = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Make the detections from the truth.")] = False,
    plot: Annotated[bool, typer.Option("--plot", help="Draw error by joint and by number of cameras.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Where --plot draws. Default: panoptic_errors.png.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Reconstruct CMU Panoptic sequences, and print the error by keypoint beside the thesis's."""
    from mocap.evaluate.metrics import Score, best_lag
    from mocap.evaluate.panoptic import sweep_cameras
    from mocap.evaluate.published import thesis_column

    given = sequences or []
    pictures = [path for path in given if plot and path.suffix.lower() in (".png", ".pdf", ".svg")]  # --plot errors.png
    picture = output or (pictures[0] if pictures else Path("panoptic_errors.png") if plot else None)
    if picture:
        from mocap.util.files import check_picture_suffix
        from mocap.util.provenance import recording_result
        from mocap.view.error_plots import save_error_plots

        check_picture_suffix(picture)
    with progress("Evaluating") as show:
        opened = _open([path for path in given if path not in pictures], simulate)
        for sequence in opened:
            sequence.detect(cams, model_choice(model, checkpoint, finder), show)
        results = [sequence.evaluate(cams, method, linkage) for sequence in opened]
    score, count = Score.pool([result.score for result in results]), len(results[0].cameras)
    simulated = any(result.simulated for result in results)
    source = "SIMULATED detections" if simulated else "detections from poses2d/"
    title = f"{', '.join(result.sequence for result in results)}: method {method}, {source}"
    if picture:
        with progress("Other camera counts") as show:
            scores = sweep_cameras(opened, method, linkage, {count: score}, show)
        with recording_result(picture):
            save_error_plots(picture, scores, count, title)
    published_cameras, published_cm = thesis_column(count)
    if as_json:
        each = [
            {
                "sequence": r.sequence,
                "cameras": r.cameras,
                "simulated": r.simulated,
                "remarks": r.remarks,
                "lag_frames": best_lag(r.lags_mm),
            }
            | r.score.figures()
            for r in results
        ]
        thesis = {"cameras": published_cameras, "mean_cm": published_cm}
        print_json(
            score.figures()
            | {"method": method, "simulated": simulated, "thesis": thesis, "sequences": each, "plot": picture}
        )
        return
    _print(title, results, score, (f"thesis, {published_cameras} cams", published_cm))
    if picture:
        print(f"\nWrote {picture}")


def _open(paths: list[Path], simulate: bool) -> list["PanopticSequence"]:
    """Named sequences must be whole. Of a folder of them, those that are not are skipped with a message."""
    from mocap.evaluate.panoptic import PanopticSequence, find_sequences

    opened: list[PanopticSequence] = []
    for path in paths or [FOLDER]:
        folder = FOLDER / path if not path.exists() and (FOLDER / path).exists() else path
        found, before = find_sequences(folder), len(opened)
        if not found:
            raise InputError(
                f"{folder}: holds no Panoptic sequence. Get one with `mocap fetch-panoptic 160422_haggling1`."
            )
        for each in found:
            try:
                opened.append(PanopticSequence.open(each, simulate))
            except InputError as error:
                if len(found) == 1:
                    raise
                print(f"Passed over {error}", file=sys.stderr)
        if len(opened) == before:
            raise InputError(f"{folder}: none of its sequences can be scored, for the reasons above.")
    return opened


def _print(
    title: str, results: list["SequenceResult"], score: "Score", published: tuple[str, dict[str, float]]
) -> None:
    print(title)
    for cameras in dict.fromkeys(result.cameras for result in results):
        print(f"{len(cameras)} cameras: {' '.join(cameras)}")
    print_joint_errors(score, published)
    print("The thesis's column is its published average, from AlphaPose on another scene.")
    print_score(score)
    if len(results) > 1:
        print_table(
            ["sequence", "MPJPE (mm)", "recall", "switches"],
            ([r.sequence, number(r.score.mpjpe_mm, ".1f"), f"{r.score.recall:.4f}", r.score.switches] for r in results),
        )
    for result in results:
        for remark in result.remarks:
            print(f"\n{result.sequence}: {remark}")
        print_lag(result.lags_mm)


def fetch(
    sequence: Annotated[str, typer.Argument(help="Its name, as 160422_haggling1.")],
    videos: Annotated[
        bool, typer.Option("--videos", help="Also fetch the HD videos of --cams, gigabytes each.")
    ] = False,
    cams: CamsOption = "6",
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder that gets the sequence's folder.")
    ] = FOLDER,
    server: Annotated[
        str, typer.Option(envvar="MOCAP_PANOPTIC_SERVER", help="The dataset's address, or a mirror's.")
    ] = SERVER,
    as_json: JsonOption = False,
) -> None:
    """Download a CMU Panoptic sequence's calibration and truth. The data is for non-commercial research."""
    from mocap.evaluate.panoptic import choose_cameras
    from mocap.formats.calibration.read import load_rig
    from mocap.formats.panoptic import sequence_files, video_files
    from mocap.util.download import download

    def get(files: dict[str, str]) -> list[Path]:
        for name, remote in files.items():
            with progress(name) as show:
                fetched = download(f"{server.rstrip('/')}/{remote}", output / sequence / name, show, _IF_MISSING)
            if not as_json:
                print(f"{'Fetched' if fetched else 'Already have'} {output / sequence / name}")
        return [output / sequence / name for name in files]

    paths = get(sequence_files(sequence))
    if videos:
        paths += get(video_files(sequence, choose_cameras(cams, load_rig(paths[0]))))
    if as_json:
        print_json({"sequence": sequence, "files": paths})
    else:
        print(f"Next: mocap eval-panoptic {output / sequence}{'' if videos else ' --simulate'}")
