"""From 2D keypoints and a calibrated rig to tracked people in 3D. Nothing here touches a file.

The methods are `online/` (causal, frame by frame), `refine/` (offline, on top of it) and `thesis.py` (a baseline).
Keypoints become rays (rays.py), and a residual is the distance in metres from a 3D point to a ray. newton.py
minimises those robustly; points.py offers that for known correspondences. continuity.py, size.py and closeness.py
measure a recording before it is trusted: its frames' continuity, its subjects' size, and how well cameras match.

A name that ends in 2 is a square. Thresholds are heuristic choices, unless their comment gives a derivation or data.
"""
