"""From labelled frames to a run, and its score."""
