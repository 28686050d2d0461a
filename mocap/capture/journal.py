"""recording.json in a scene: which nodes recorded it, how well, and what is still to be collected."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path

import msgspec

from mocap.capture.protocol import VERSION, Kind, Name, NodeRecording, TimeSpan
from mocap.errors import InputError
from mocap.formats.scene.scene_folder import JOURNAL_NAME, POSES_FOLDER, RADAR_FOLDER, RESULT_NAME, VIDEO_FOLDERS
from mocap.util.files import check_version, decode_json, read_bytes, reading, visible_entries, write_json


class Purpose(StrEnum):
    SCENE = "scene"
    EMPTY_ROOM = "empty room"
    BOARD = "board"
    SNAPSHOT = "snapshot"

    @property
    def kinds(self) -> tuple[Kind, ...]:
        if self is Purpose.SCENE:
            return "camera", "radar"
        return ("radar",) if self is Purpose.EMPTY_ROOM else ("camera",)

    @property
    def by_camera(self) -> bool:
        """Whether its files lie loose in the folder, to which other cameras' can be added later."""
        return self.kinds == ("camera",)


class Member(msgspec.Struct):
    """`recording` is the node's latest report. It is `collected` once all its files are verified and in place."""

    name: Name
    address: str
    kind: Kind
    source: str
    clock_ahead_ms: float
    clock_doubt_ms: float
    recording: NodeRecording | None = None
    collected: bool = False


class Journal(msgspec.Struct):
    id: Name
    purpose: Purpose
    span: TimeSpan
    nodes: list[Member]
    version: int = VERSION

    @property
    def finished(self) -> bool:
        return all(each.collected for each in self.nodes)

    def place(self, member: Member, name: str) -> Path:
        """Of one of a node's files, within the folder."""
        folder = VIDEO_FOLDERS[0] if member.kind == "camera" else RADAR_FOLDER
        return Path(name) if self.purpose.by_camera else Path(folder, name)


def read_journal(folder: Path) -> Journal | None:
    if not (path := folder / JOURNAL_NAME).exists():
        return None
    with reading(path):
        journal = decode_json(read_bytes(path, 16 << 20), msgspec.json.Decoder(Journal))
        check_version(journal.version, VERSION)
        return journal


def require_collected(folder: Path) -> None:
    """A file of that name that another program wrote says nothing."""
    journal = None
    with suppress(InputError):
        journal = read_journal(folder)
    if journal and not journal.finished:
        raise InputError(
            f"{folder}: some nodes' files are still to be collected. Run its `mocap record` command again, "
            f"or remove {JOURNAL_NAME} to go on without them."
        )


def write_journal(folder: Path, journal: Journal) -> None:
    write_json(folder / JOURNAL_NAME, journal)


def require_free(folder: Path, purpose: Purpose, names: list[str]) -> None:
    """A scene must hold no recording or result, and a folder of cameras' files none of these cameras'."""
    taken = names if purpose.by_camera else [*VIDEO_FOLDERS, RADAR_FOLDER, POSES_FOLDER, RESULT_NAME]
    stems = {name.partition(".")[0].casefold() for name in (*taken, JOURNAL_NAME)}
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file. Name a new folder.")
    for entry in visible_entries(folder):
        if entry.name.partition(".")[0].casefold() in stems and (entry.is_file() or visible_entries(entry)):
            raise InputError(f"{folder}: already holds {entry.name}, and is never written over. Name a new folder.")
