"""From raw samples to spectra, heatmaps and points. Nothing here sees a path."""
