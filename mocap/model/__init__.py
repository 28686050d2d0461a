"""The frozen data types that all else passes around. `lens` is the only lens model."""
