"""DeepLabCut's CSV, for one subject or several."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mocap.errors import InputError
from mocap.formats.frame_names import name_frames
from mocap.formats.tables import Block, Table, column_name, open_table
from mocap.model.detections import Detections, Poses2D

_COORDS = ("x", "y", "likelihood")
_EXPECTED = "DeepLabCut's rows scorer, bodyparts and coords"


def read_deeplabcut(path: Path) -> Poses2D:
    with open_table(path, lambda header: header[0] == "scorer", _EXPECTED) as table:
        labels = _label_rows(table)
        individuals = labels.get("individuals", [""] * len(table.header))
        columns = {
            (individual, part, coord): column
            for column, (individual, part, coord) in enumerate(
                zip(individuals, labels["bodyparts"], map(column_name, labels["coords"]), strict=False)
            )
            if coord in _COORDS and individual != "single"  # "single" holds landmarks that belong to nobody.
        }
        if not columns:
            raise InputError("has no x and y columns for any subject. Export the analysis as CSV again.")
        people = list(dict.fromkeys(individual for individual, _, _ in columns))
        joints = tuple(dict.fromkeys(part for _, part, _ in columns))
        layout = [[[columns.get((person, joint, coord)) for coord in _COORDS] for joint in joints] for person in people]
        # Tables of training labels name an image, in up to three columns, where others have a number.
        frame_column = max(min(columns.values()) - 1, 0) if not labels["coords"][1].strip() else 0
        images: dict[str, int] = {}
        detections = Detections.gather(_blocks(table, layout, frame_column, images))
    if not images:
        return Poses2D(detections, joints)
    frames = name_frames(list(images))
    numbers = np.array(frames.numbers)
    numbered = replace(detections, frame=numbers[detections.frame], frames=np.sort(numbers))
    return Poses2D(numbered, joints, times_s=frames.times_s)


def _label_rows(table: Table) -> dict[str, list[str]]:
    labels = {}
    for _, row in table.rows():
        labels[column_name(row[0])] = [cell.strip() for cell in row]
        if "coords" in labels or len(labels) == 3:
            break
    if labels.keys() - {"individuals"} != {"bodyparts", "coords"}:
        raise InputError(f"its header is not complete. It needs {_EXPECTED}.")
    return labels


def _blocks(
    table: Table, layout: list[list[list[int | None]]], frame_column: int, images: dict[str, int]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for place, block in enumerate(table.blocks()):
        keypoints = np.full((len(block.lines), len(layout), len(layout[0]), 3), [np.nan, np.nan, 1.0])
        for person, joint, coord in np.ndindex(keypoints.shape[1:]):
            if (column := layout[person][joint][coord]) is not None:
                keypoints[:, person, joint, coord] = block.numbers(column)
        frames = _frames(block, frame_column, images, first=place == 0)
        yield np.repeat(frames, len(layout)), keypoints.reshape(-1, len(layout[0]), 3)


def _frames(block: Block, column: int, images: dict[str, int], first: bool) -> np.ndarray:
    """A row that names an image gets that one's place among `images`, which are numbered once all are known."""
    cells = [cell.strip() for cell in block.columns[column]]
    if images or (first and cells[0].lower().endswith((".png", ".jpg", ".jpeg"))):
        return np.array([images.setdefault(cell, len(images)) for cell in cells])
    return block.integers(column)
