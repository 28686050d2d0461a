"""What all training shares: labels, splits, runs on disk and the trainer. Its modules are public to `radar_pose`."""
