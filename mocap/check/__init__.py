"""Finds a recording's faults from the people in it, and repairs those that the data proves.

The faults are a clock offset or drift, a camera that moved, files of the wrong camera, and scaled or rotated images.
Each camera's detections are compared with poses triangulated from the other cameras. A detection's *closeness* falls
from 1 to 0 with the distance between its rays and the nearest person's joints. A camera's *agreement* is the mean.

The search, in diagnosis.py, is greedy:

1. sync.py aligns all clocks to a frame, and bootstrap.py picks the cameras to trust first. Both go by the distances
   between two cameras' rays (epipolar error), as nothing is yet known in 3D.
2. camera_check.py compares one camera with the trusted ones. It proposes a new clock (clock.py), new extrinsics for an
   interval (moves.py), or another camera or image size for its file (file_faults.py).
3. Cameras that then agree are trusted too. One fault shows in all cameras, so of the trusted cameras' proposals only
   the best is applied, and step 2 is repeated.

The test, in proof.py, then takes each repair in turn. It must fit significantly better (joint_fit.py) than no repair
and than each rival explanation: another stride of a gait, a zoom, a symmetric assignment of files (symmetry.py), or a
rotation of one of two cameras (two_views.py). A repair that fails is undone, and reported as a suspicion (findings.py).

Lengths are for an adult, and scale with the subject. Unless a comment says otherwise, thresholds were chosen and not
derived. tools/benchmark/repairs.py measures them on simulated faults and on real recordings.
"""
