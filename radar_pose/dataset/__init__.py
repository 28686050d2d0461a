"""Training sets: radar frames with labels in the radar's frame."""
