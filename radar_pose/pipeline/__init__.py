"""What `heatmaps` and `align` do, from files to files, and the pictures of their results."""
