"""radar-pose dataset"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from mocap.kit.cli import JsonOption, number, print_json, print_remarks, print_table, progress
from mocap.kit.cli import training as shared
from radar_pose.choices import Clutter


def dataset(
    source: Annotated[Path, typer.Argument(help="An aligned environment, or a copy of MARS.")] = Path(),
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: its dataset.h5, or mars.h5.")] = None,
    test: shared.TestOption = None,
    validate: shared.ValidateOption = None,
    clutter: Annotated[
        Clutter | None,
        typer.Option(case_sensitive=False, help="Default: the empty room if there is one, else the mean."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Join scenes into a training set, with labels in the radar's frame, and draw labels over echoes."""
    from mocap.learn.splits import SPLITS
    from radar_pose.dataset.build import build_dataset
    from radar_pose.pictures import draw_dataset

    with progress("Building") as show:
        built = build_dataset(source, output, shared.listed(test), shared.listed(validate), clutter, show)
    found, picture = built.dataset, built.dataset.path.with_suffix(".png")
    draw_dataset(found, picture)
    counts: dict[tuple[str, str], Counter[str]] = {}
    for take in found.splits:
        counts.setdefault((take.scene, take.subject), Counter())[take.split] += len(take)
    if as_json:
        facts = {"frames": len(found), "splits": sum(counts.values(), Counter()), "agreement": built.agreement}
        files = {"output": found.path, "picture": picture}
        print_json(facts | files | {"simulated": found.contents.simulated, "warnings": built.warnings})
        return
    print(f"{found.contents.source}: {len(found):,} {'simulated ' * found.contents.simulated}frames")
    print_table(
        ["scene", "subject", *SPLITS, "echo on a label"],
        (
            [scene, subject, *(own[split] for split in SPLITS), number(built.agreement.get(scene, float("nan")), ".0%")]
            for (scene, subject), own in counts.items()
        ),
    )
    print_remarks([], built.warnings)
    print(f"Wrote {found.path} and {picture}\nNext: radar-pose train {found.path}")
