"""Extrinsics from points that were clicked in the images: measured targets, or the ends of a wand."""
