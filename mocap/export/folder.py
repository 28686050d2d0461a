"""Exports from a file of poses into a folder that may hold earlier ones, other scenes' and the user's own files."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from mocap.errors import InputError, located
from mocap.export.files import Exported, export_poses
from mocap.formats.poses3d.files import load_poses
from mocap.formats.scene.scene_folder import RESULT_NAME
from mocap.model.choices import Format
from mocap.util.digests import digest
from mocap.util.files import has_content, refuse_overwrite, visible_entries
from mocap.util.provenance import (
    Provenance,
    is_ours,
    keeping_others,
    located_from,
    record_path,
    records_in,
    remove_result,
    write_record,
)


@dataclass(frozen=True)
class ExportOptions:
    """`people` and `frames` (the first and the last) choose a part. The others are those of `export_poses`."""

    people: Sequence[int] | None = None
    frames: tuple[float, float] | None = None
    fill: bool = False
    fps: float | None = None
    up: str | None = None


@dataclass
class ExportReport:
    """`removed` are earlier files that would have passed for a part of this export."""

    files: list[Exported] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class FolderExport:
    def __init__(self, source: Path, folder: Path, formats: Sequence[Format], options: ExportOptions) -> None:
        self.source, self.folder, self.formats, self.options = source, folder, formats, options
        self.name = source.resolve().parent.name if source.name == RESULT_NAME else source.stem
        self._provenance = Provenance.of_digests(
            folder / self.name, {source: digest(source)}, name=self.name, **asdict(options)
        )
        records = records_in(folder)
        self._earlier = {path: record for path, record in records.items() if self._is_of_this_source(path, record)}
        self._others = {path: record for path, record in records.items() if path not in self._earlier}

    @property
    def is_up_to_date(self) -> bool:
        """Each file's record lists all the files of its format, so that a missing one shows."""
        current = {path.name: each for path, each in self._earlier.items() if each.key == self._provenance.key}
        there = {name for name in current if has_content(self.folder / name)}
        whole = {Path(name).suffix for name in there if there.issuperset(current[name].report or ())}
        return whole >= {f".{each}" for each in self.formats}

    def run(self) -> ExportReport:
        options, poses, report = self.options, load_poses(self.source), ExportReport()
        whole = poses
        for format in self.formats:
            refuse_overwrite(self.folder / f"{self.name}.{format}", [self.source])
        self._refuse_other_scenes()
        if options.people:
            poses = poses[np.isin(poses.person, options.people)]
        if options.frames:
            poses = poses[(poses.frame >= options.frames[0]) & (poses.frame <= options.frames[1])]
        for format in self.formats:
            with ExitStack() as kept:
                for path in self._replaceable(format):
                    if path in self._others:  # Another source's export is kept like a user's file.
                        record_path(path).unlink()
                    kept.enter_context(keeping_others(path))
                with located(self.source):
                    written = export_poses(
                        poses,
                        self.folder,
                        format,
                        self.name,
                        fill=options.fill,
                        fps=options.fps,
                        up=options.up,
                        whole=whole,
                        inputs=[self.source],
                    )
            for each in written:
                write_record(each.path, self._provenance, [other.path.name for other in written])
            report.files += written
        self._remove_stale(report)
        return report

    def _replaceable(self, format: Format) -> list[Path]:
        pattern = re.compile(rf"{re.escape(self.name)}(_person\d+\w*)?\.{format}")
        return [path for path in visible_entries(self.folder) if pattern.fullmatch(path.name)]

    def _refuse_other_scenes(self) -> None:
        """Two scenes may have one name, in two environments."""
        for path, record in self._others.items():
            for other in (located_from(name, path) for name in record.inputs):
                is_other = other.is_file() and other.parent.resolve() != self.source.parent.resolve()
                if is_other and path.exists() and record.settings.get("name") == self.name:
                    raise InputError(f"{path}: is an export of {other}, of the same name. Choose another --output.")

    def _is_of_this_source(self, path: Path, record: Provenance) -> bool:
        """Of the same file, also if its scene had another name; or of this name and these very poses, since moved."""
        if "name" not in record.settings:
            return False
        same_file = any(located_from(name, path).resolve() == self.source.resolve() for name in record.inputs)
        return same_file or (record.settings["name"] == self.name and self._has_these_poses(record))

    def _has_these_poses(self, record: Provenance) -> bool:
        return list(record.inputs.values()) == list(self._provenance.inputs.values())

    def _remove_stale(self, report: ExportReport) -> None:
        """Exports of earlier poses, in any format, and the parts of a person's file that is now cut otherwise."""
        written = {each.path for each in report.files}
        rewritten = {_whose(path) for path in written}
        for path, record in self._earlier.items():
            if path in written or (self._has_these_poses(record) and _whose(path) not in rewritten):
                continue
            if path.exists() and not is_ours(path):
                report.warnings.append(f"{path} is from an earlier export. It is left, as it was edited since.")
                continue
            if path.exists():
                report.removed.append(path)
            remove_result(path)


def _whose(path: Path) -> str:
    """A file's name, less the number of its part."""
    return re.sub(r"_part\d+(?=\.\w+$)", "", path.name)
