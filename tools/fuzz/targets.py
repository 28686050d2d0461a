"""Every target by name. To fuzz a new reader, add a row to its package's table."""

from tools.fuzz import mocap_targets, radar_targets

TARGETS = {**mocap_targets.TARGETS, **radar_targets.TARGETS}
