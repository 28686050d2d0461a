"""What results were made from."""

from mocap.formats.digests import digest, digest_of_value
from mocap.formats.poses3d import load_current_poses, require_replaceable
from mocap.formats.provenance import (
    Provenance,
    located_from,
    read_record,
    recording_result,
    require_current,
    up_to_date,
    write_record,
)
from mocap.formats.scene_inputs import calibration_digest

__all__ = [
    "Provenance",
    "calibration_digest",
    "digest",
    "digest_of_value",
    "load_current_poses",
    "located_from",
    "read_record",
    "recording_result",
    "require_current",
    "require_replaceable",
    "up_to_date",
    "write_record",
]
