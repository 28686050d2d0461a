"""The data types. Every physical axis follows from `Radar`."""
