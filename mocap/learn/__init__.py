"""What all training shares: runs on disk, the trainer, and export. Its modules are public to `radar_pose`."""
