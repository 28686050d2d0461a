"""Reading and writing."""

from mocap.formats.files import (
    backup_path,
    check_picture_suffix,
    check_version,
    decode_json,
    fingerprint,
    free_bytes,
    keeping_old,
    lower_keys,
    read_bytes,
    read_toml,
    reading,
    refuse_overwrite,
    replacing,
    visible_entries,
)
from mocap.formats.scene_folder import (
    CALIBRATION_NAME,
    EMPTY_ROOM,
    JOURNAL_NAME,
    RADAR_FOLDER,
    RESULT_NAME,
    SETTINGS_NAME,
)
from mocap.formats.scene_toml import read_scene_settings
from mocap.formats.tables import open_table
from mocap.formats.timestamps import SUFFIX as TIMESTAMPS
from mocap.formats.timestamps import read_timestamps, write_timestamps
from mocap.formats.video import write_video
from mocap.timeline import Clock

__all__ = [
    "CALIBRATION_NAME",
    "EMPTY_ROOM",
    "JOURNAL_NAME",
    "RADAR_FOLDER",
    "RESULT_NAME",
    "SETTINGS_NAME",
    "TIMESTAMPS",
    "Clock",
    "backup_path",
    "check_picture_suffix",
    "check_version",
    "decode_json",
    "fingerprint",
    "free_bytes",
    "keeping_old",
    "lower_keys",
    "open_table",
    "read_bytes",
    "read_scene_settings",
    "read_timestamps",
    "read_toml",
    "reading",
    "refuse_overwrite",
    "replacing",
    "visible_entries",
    "write_timestamps",
    "write_video",
]
