"""Files of 3D poses. `files` picks the format by the suffix."""
