"""Summaries and scores in words."""

from typing import TYPE_CHECKING

from mocap.cli.terminal import number, print_remarks, print_table

if TYPE_CHECKING:
    from mocap.evaluate.metrics import Score
    from mocap.pipeline.summary import Report

_PEOPLE_SHOWN = 20


def print_summary(report: "Report") -> None:
    summary = report.summary
    people = "1 person" if len(summary.people) == 1 else f"{len(summary.people)} people"
    print(f"{report.scene}: {people} in {summary.frames} frames at {summary.fps:.4g} fps")
    print(
        f"{summary.coverage - summary.inferred:.1%} of their joints measured and {summary.inferred:.1%} inferred; "
        f"skeleton {report.skeleton}, method {report.method}{', simulated' if report.simulated else ''}"
    )
    longest = sorted(summary.people, key=lambda each: -each.frames)[:_PEOPLE_SHOWN]
    shown = [each for each in summary.people if each in longest]
    rows = ([p.person, p.first_frame, p.last_frame, p.frames, f"{p.coverage:.1%}"] for p in shown)
    print_table(["person", "from", "to", "frames", "coverage"], rows)
    if len(summary.people) > len(longest):
        print(f"and {len(summary.people) - len(longest)} shorter tracks")
    cameras = []
    for c in summary.cameras:
        residuals = number(c.residual_px, ".1f"), number(c.residual_mm, ".0f")
        cameras.append([c.camera, *residuals, c.detections, f"{c.share_used:.0%}", "disagrees" if c.disagrees else ""])
    print_table(["camera", "residual px", "residual mm", "detections", "used", ""], cameras)
    print_remarks(report.notes, report.warnings)


def print_joint_errors(score: "Score", beside: tuple[str, dict[str, float]] | None = None) -> None:
    """The thesis's table, in cm. `beside` is one more column: its title, and its value by joint."""
    joints = score.per_joint_mm()
    rows = [[joint, *(number(value / 10, ".2f") for value in errors.values())] for joint, errors in joints.items()]
    header = ["keypoint (cm)", "average", "deviation", "maximum", "minimum"]
    last = ["all", number(score.mpjpe_mm / 10, ".2f"), "", "", ""]
    if beside:
        title, column = beside
        header, last = [*header, title], [*last, f"{sum(column.values()) / len(column):.2f}"]
        rows = [[*row, f"{column[row[0]]:.2f}"] for row in rows]
    print_table(header, [*rows, last])


def print_score(score: "Score") -> None:
    from mocap.evaluate.metrics import AP_THRESHOLDS_MM

    print(
        f"\nMPJPE              {number(score.mpjpe_mm, '.1f')} mm"
        f" over {len(score.joints)} joints and {score.frames} frames"
        f"\nrecall             {score.recall:.4f}"
        f"\nPCP                {number(score.pcp, '.4f')}"
        f"\nwithin 2 sigma_m   {number(score.within_two_sigma, '.4f')}"
        f"\nfalse people       {score.false_people} beside {score.true_people} true, counted frame by frame"
        f"\nidentity switches  {score.switches}"
    )
    print_table(
        ["within (mm)", *map(str, AP_THRESHOLDS_MM)],
        [["AP", *(f"{score.average_precision(t):.3f}" for t in AP_THRESHOLDS_MM)]],
    )


def print_lag(errors_mm: dict[int, float]) -> None:
    """Only if another alignment in time fits clearly better."""
    from mocap.evaluate.metrics import best_lag

    if lag := best_lag(errors_mm):
        print(f"\nWarning: true frame f fits best the poses of frame f{lag:+}. Check how both number their frames.")
        print_table(
            ["lag (frames)", *(f"{each:+}" for each in errors_mm)],
            [["MPJPE (mm)", *(f"{each:.1f}" for each in errors_mm.values())]],
        )
