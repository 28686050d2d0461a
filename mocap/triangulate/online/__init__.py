"""The online method: multi-view tracking by detection, each frame from the past alone.

`tracker.py` owns the arrays (`state.py`) and hands chunks of frames to one kernel, `step.py`. In each frame:

    1. undistort keypoints to rays, each with a learned variance                noise.py, mocap.model.lens
    2. predict each track's joints at constant velocity                         motion.py
    3. match detections to tracks, greedily, by point-to-ray distance           associate.py
    4. triangulate each track robustly, and reject views and joints in 3D       fit.py, ../newton.py
    5. cluster the other detections across cameras, and start tentative tracks  associate.py, identity.py
    6. merge tracks that show one person                                        duplicates.py
    7. score the tracks, and let those that share a detection compete           evidence.py, rivals.py
    8. confirm tentative tracks, as somebody who was lost or as a new person    identity.py
    9. update the tracks' motion, and learn the noise from the residuals        motion.py, noise.py

Lengths are metres on an adult: the world is divided by the subjects' scale first.
Identity rests on position and size, never on appearance.
"""
