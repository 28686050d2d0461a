"""The body model that alignment and simulation share: capsules round the bones between the thesis's keypoints."""

from dataclasses import dataclass

import numpy as np

from radar_pose.model.keypoints import SKELETON

_MID_HIP = {"left_hip": 0.5, "right_hip": 0.5}


def _capsules() -> list[tuple[dict[str, float], dict[str, float], float, float]]:
    """The ends of each as weights of keypoints, and an adult's radius and length in metres. The trunk is first."""
    capsules = [
        ({"neck": 1.0}, _MID_HIP, 0.11, 0.5),
        ({"neck": 0.4, "head": 0.6}, {"neck": -0.4, "head": 1.4}, 0.08, 0.15),
    ]
    for side in ("left", "right"):
        shoulder, elbow, wrist = f"{side}_shoulder", f"{side}_elbow", f"{side}_wrist"
        hip, knee, ankle = f"{side}_hip", f"{side}_knee", f"{side}_ankle"
        capsules += [
            ({shoulder: 0.7, "neck": 0.3}, {hip: 1.0}, 0.06, 0.5),
            ({shoulder: 1.0}, {elbow: 1.0}, 0.045, 0.28),
            ({elbow: 1.0}, {wrist: 1.3, elbow: -0.3}, 0.035, 0.33),
            ({hip: 1.0}, {knee: 1.0}, 0.07, 0.41),
            ({knee: 1.0}, {ankle: 1.1, knee: -0.1}, 0.05, 0.45),
        ]
    return capsules


@dataclass(frozen=True, eq=False)
class CapsuleBody:
    """Point scatterers along the capsules' axes. Weights are (scatterer, keypoint), the others (scatterer,)."""

    position_weights: np.ndarray
    axis_weights: np.ndarray
    radius_m: np.ndarray
    area_m2: np.ndarray
    capsule: np.ndarray

    @classmethod
    def sampled(cls, step_m: float, rng: np.random.Generator | None = None) -> "CapsuleBody":
        """A scatterer in the middle of each step, or with `rng` anywhere within it."""
        scatterers = []
        for index, (*ends, radius_m, length_m) in enumerate(_capsules()):
            first, last = (np.array([end.get(joint, 0.0) for joint in SKELETON.joints]) for end in ends)
            count = round(length_m / step_m)
            area_m2 = 2 * radius_m * length_m / count
            for share in (np.arange(count) + (rng.random(count) if rng else 0.5)) / count:
                scatterers.append((first + share * (last - first), last - first, radius_m, area_m2, index))
        return cls(*map(np.array, zip(*scatterers, strict=True)))


def blend(weights: np.ndarray, keypoints: np.ndarray) -> np.ndarray:
    """Weighted sums (..., scatterer, 3) of (..., keypoint, 3), NaN only where a keypoint with weight is."""
    needs = (weights != 0).astype(np.float32) @ np.isnan(keypoints[..., :1]).astype(np.float32)
    return np.where(needs > 0, np.nan, weights @ np.nan_to_num(keypoints))
