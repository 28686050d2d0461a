"""A video's detections so far, on disk, so that an interrupted run loses few frames."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from mocap.detect.model import Region
from mocap.formats.poses2d.keypoint_json import Rows
from mocap.util.files import writing_to


class DetectedFrames(msgspec.Struct):
    """From frame `first` on: each frame's people as rows of u, v and score; and where they were at the end."""

    first: int
    people: list[list[Rows]]
    regions: list[Region]

    @property
    def end(self) -> int:
        return self.first + len(self.people)


class DetectionJournal:
    """Lines of JSON. The first says what is being detected, and one that says otherwise is begun anew."""

    def __init__(self, path: Path, subject: str) -> None:
        self.path, self.last = path, DetectedFrames(0, [], [])
        heading = msgspec.json.encode(subject) + b"\n"
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing_to(path), path.open("a+b") as file:
            file.seek(0)
            whole = len(heading) if file.readline() == heading else 0
            while whole and (line := file.readline()).endswith(b"\n"):
                try:
                    self.last = msgspec.json.decode(line, type=DetectedFrames)
                except msgspec.DecodeError:  # The run ended while writing it.
                    break
                whole += len(line)
            file.truncate(whole)
            file.write(b"" if whole else heading)

    def add(self, stretch: DetectedFrames) -> None:
        with writing_to(self.path), self.path.open("ab") as file:
            file.write(msgspec.json.encode(stretch) + b"\n")
        self.last = stretch

    def frames(self) -> Iterator[tuple[int, list[Rows]]]:
        with self.path.open("rb") as file:
            file.readline()
            for line in file:
                stretch = msgspec.json.decode(line, type=DetectedFrames)
                yield from enumerate(stretch.people, stretch.first)
