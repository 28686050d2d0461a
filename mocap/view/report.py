"""A calibration's report: one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from html import escape
from pathlib import Path

import numpy as np

from mocap.calib.calibration import Calibration
from mocap.calib.intrinsics import LensFit
from mocap.util.files import as_text, keeping_old, replacing
from mocap.util.provenance import Provenance, is_ours, read_record, write_record
from mocap.view import svg
from mocap.view.wording import camera_table, headline, lens_table, lens_warnings

_REFUSED = "refused"
_STYLE = """
body{font:15px/1.45 system-ui,sans-serif;color:#222;max-width:1020px;margin:2em auto;padding:0 1em}
.verdict{font-size:1.15em;padding:.8em 1em;border-left:6px solid;background:#f6f6f6}
.good{border-color:#1a9850}.fair{border-color:#e6a700}.rough{border-color:#d73027}
table{border-collapse:collapse;margin:1em 0}td,th{padding:.25em .9em;text-align:right;border-bottom:1px solid #ddd}
td:first-child,th:first-child{text-align:left}figure{display:inline-block;vertical-align:top;margin:.5em 1em .5em 0}
svg{overflow:visible;max-width:100%;font-size:12px}figcaption{font-size:13px;color:#555}
"""


def save_rig_report(path: Path, calibration: Calibration) -> None:
    rig, seen, uncertainty = calibration.rig, calibration.seen, calibration.uncertainty
    _save(
        path,
        "Rig calibration",
        _verdict(calibration.verdict, headline(calibration), calibration.warnings, calibration.notes),
        _table(*camera_table(calibration)),
        "<h2>Expected 3D error</h2><p>Random errors only: a wrong board size or tape measure does not show here. "
        "Blank is seen by fewer than two cameras.</p>",
        svg.heat_map("From the calibration", uncertainty, uncertainty.map_mm, rig),
        svg.heat_map("From each pixel of keypoint noise", uncertainty, uncertainty.map_mm_per_px, rig),
        "<h2>Cameras and residuals</h2>",
        svg.room(rig, calibration.fit.model.points_m(calibration.fit.seen)),
        svg.histogram(np.hypot(*calibration.residuals_px.T)),
        "<h2>Coverage</h2>",
        *(
            svg.coverage(camera.name, camera.lens.size_px, seen.pixels[rows], calibration.residuals_px[rows])
            for camera, rows in zip(rig, seen.by_camera(len(rig)), strict=True)
        ),
    )


def save_lens_report(path: Path, fits: Mapping[str, LensFit]) -> None:
    warnings = lens_warnings(fits)
    grade, models = "fair" if warnings else "good", list(next(iter(fits.values())).held_out_px)
    worst_px = max(fit.held_out_px[fit.model] for fit in fits.values())
    sentence = f"{grade.capitalize()}: the lenses predict views that they were not fitted to within {worst_px:.2f} px."
    held_out = ([name, *(f"{fit.held_out_px[model]:.3f}" for model in models)] for name, fit in fits.items())
    _save(
        path,
        "Lens calibration",
        _verdict(grade, sentence, warnings, []),
        _table(*lens_table(fits)),
        "<h2>Error on held-out views, px</h2><p>The simplest model that is about as good as any was taken.</p>",
        _table(["camera", *models], held_out),
        "<h2>Residuals</h2>",
        svg.histogram(np.concatenate([np.hypot(*fit.residuals_px.T) for fit in fits.values()])),
        "<h2>Coverage</h2>",
        *(svg.coverage(name, fit.lens.size_px, fit.seen.pixels, fit.residuals_px) for name, fit in fits.items()),
    )


def save_refusal_report(calibration: Path, reason: str) -> None:
    """In place of the report beside a calibration. That still describes the file, so it is kept as .bak."""
    path = calibration.with_suffix(".html")
    record = read_record(path)
    already_refused = bool(record and record.report == _REFUSED and is_ours(path))
    note = f"{calibration.name} is still the earlier calibration. Its report is kept as a .bak of this page."
    with nullcontext() if already_refused else keeping_old(path):
        _save(path, "Calibration refused", _verdict("rough", reason, [], [note]))
    write_record(path, Provenance(), _REFUSED)


def _verdict(grade: str, sentence: str, warnings: Sequence[str], notes: Sequence[str]) -> str:
    items = [f"<li><b>Warning:</b> {escape(each)}</li>" for each in warnings]
    items += [f"<li>{escape(each)}</li>" for each in notes]
    return f'<p class="verdict {grade}">{escape(sentence)}</p><ul>{"".join(items)}</ul>'


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"


def _save(path: Path, title: str, *parts: str) -> None:
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
    with replacing(path) as temporary:
        temporary.write_text(as_text("\n".join([f"{head}<h1>{title}</h1>", *parts, "</html>\n"])), "utf-8")
