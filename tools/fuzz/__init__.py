"""Seeded mutation fuzzing of the file readers: `python -m tools.fuzz`."""
