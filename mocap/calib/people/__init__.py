"""Extrinsics from the people in a recording, with their detected joints as the calibration points."""
