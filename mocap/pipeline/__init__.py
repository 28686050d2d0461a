"""What the commands do, from files to files. `run` chains detection, check, triangulation and export."""
