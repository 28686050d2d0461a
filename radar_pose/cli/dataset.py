"""radar-pose dataset"""

import math
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mocap import InputError
from mocap.cli import batch
from mocap.cli import training as shared
from mocap.cli.options import JsonOption
from mocap.cli.terminal import complain, number, print_json, print_remarks, print_table, progress
from mocap.util.workers import Workers
from radar_pose.model.choices import Clutter

if TYPE_CHECKING:
    from radar_pose.dataset.assemble import Built


def dataset(
    sources: Annotated[
        list[Path] | None, typer.Argument(metavar="[SOURCE]...", help="Aligned environments, or a copy of MARS.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="One file for all. Default: each one's dataset.h5, or mars.h5."),
    ] = None,
    test: shared.TestOption = None,
    validate: shared.ValidateOption = None,
    clutter: Annotated[
        Clutter | None,
        typer.Option(case_sensitive=False, help="Default: the empty room if there is one, else the mean."),
    ] = None,
    jobs: batch.JobsOption = None,
    scheduler: batch.SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Join scenes into a training set, with labels in the radar's frame, and draw labels over echoes."""
    from radar_pose.dataset.build import build_dataset
    from radar_pose.formats.folders import environments_among

    groups, reports = environments_among(sources or [Path()]), list[dict[str, Any]]()
    names = (shared.listed(test), shared.listed(validate))
    workers = Workers(jobs, scheduler)
    for group in [list(chain(*groups))] if output else groups:
        try:
            with progress("Building") as show:
                built = build_dataset(group, output, *names, clutter, show, workers=workers, strict=False)
            reports.append(_report(built, as_json))
        except InputError as error:
            complain(error)
            reports.append({"error": str(error), "failed": group})
    failed = [each for report in reports for each in report["failed"]]
    if as_json:
        print_json(reports[0] if len(reports) == 1 else {"datasets": reports, "failed": failed})
    elif len(reports) > 1:
        outcome = f"these failed: {', '.join(map(str, failed))}" if failed else "all are done"
        print(f"Of {len(reports)} environments, {outcome}")
    if failed:
        raise typer.Exit(1)


def _report(built: "Built", as_json: bool) -> dict[str, Any]:
    from mocap.learn.splits import SPLITS
    from mocap.util.provenance import Provenance, recording_result, up_to_date

    found, picture = built.dataset, built.dataset.path.with_suffix(".png")
    if not up_to_date(picture, provenance := Provenance.of(picture, dataset=found.fingerprint)):
        from radar_pose.pipeline.pictures import draw_dataset

        with recording_result(picture, provenance):
            draw_dataset(found, picture)
    counts: dict[tuple[str, str], Counter[str]] = {}
    for take in found.splits:
        counts.setdefault((take.scene, take.subject), Counter())[take.split] += len(take)
    for error in dict.fromkeys(built.failures.values()):
        complain(error)
    if not as_json:
        print(f"{found.contents.source}: {len(found):,} {'simulated frames' if found.contents.simulated else 'frames'}")
        rows = (
            [scene, subject, *(own[each] for each in SPLITS), number(built.agreement.get(scene, math.nan), ".0%")]
            for (scene, subject), own in counts.items()
        )
        print_table(["scene", "subject", *SPLITS, "echo on a label"], rows)
        print_remarks([], built.warnings)
        if built.agreement:
            batch.print_tally(len(built.agreement) + len(built.failures), len(built.up_to_date), list(built.failures))
        print(f"Wrote {found.path} and {picture}\nNext: radar-pose train {found.path}")
    return {
        "frames": len(found),
        "splits": sum(counts.values(), Counter()),
        "agreement": built.agreement,
        "output": found.path,
        "picture": picture,
        "simulated": found.contents.simulated,
        "warnings": built.warnings,
        "up_to_date": built.up_to_date,
        "failed": list(built.failures),
    }
