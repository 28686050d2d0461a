"""Mean error by keypoint in Cavagnero's thesis (2021, tables 4.1 and 4.2): AlphaPose on one Panoptic scene."""

_MEAN_CM = {  # At 6 cameras, and at 10.
    "nose": (1.558, 1.431),
    "neck": (1.177, 1.033),
    "right_shoulder": (1.299, 1.362),
    "right_elbow": (2.824, 2.105),
    "right_wrist": (3.18, 2.861),
    "left_shoulder": (1.489, 1.383),
    "left_elbow": (2.345, 2.319),
    "left_wrist": (3.534, 2.604),
    "right_hip": (3.776, 3.626),
    "right_knee": (4.264, 3.543),
    "right_ankle": (4.385, 2.942),
    "left_hip": (3.107, 3.572),
    "left_knee": (4.037, 3.646),
    "left_ankle": (5.243, 3.221),
    "right_eye": (1.951, 1.875),
    "left_eye": (1.917, 1.785),
    "right_ear": (1.562, 1.348),
    "left_ear": (1.506, 1.383),
}
THESIS_JOINTS = tuple(_MEAN_CM)
THESIS_MEAN_CM = {count: {joint: row[i] for joint, row in _MEAN_CM.items()} for i, count in enumerate((6, 10))}


def thesis_column(cameras: int) -> tuple[int, dict[str, float]]:
    """The published camera count that is nearest to this one, and its errors."""
    nearest = min(THESIS_MEAN_CM, key=lambda count: abs(count - cameras))
    return nearest, THESIS_MEAN_CM[nearest]
