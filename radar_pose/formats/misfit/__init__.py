"""Whether a stream of words can have been recorded with some settings.

Almost any bytes divide into frames and give a heatmap with a peak. So the settings are compared with rival ones,
and refused only where a rival explains the words clearly better. Noise, which nothing explains, passes. What counts
as clear was set so that no real capture with its own settings is refused, and none of thousands of simulated ones.
"""
