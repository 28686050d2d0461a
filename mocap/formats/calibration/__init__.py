"""Calibrations of this and other tools, and the targets and footage that ours are made from."""
