"""The method of Cavagnero's thesis (2021, section 4.2.3), kept as published to serve as a baseline.

Detections are clustered agglomeratively on their mean ray-to-ray distance, and each joint minimises its score-weighted
reprojection error. Nothing rejects outliers. The thesis has no identities; a pose takes the nearest recent one's.
"""

import numpy as np
from sklearn.cluster import AgglomerativeClustering

from mocap.model.anatomy import with_detector_bias
from mocap.model.camera import Rig
from mocap.model.detections import CONFIDENT, Chunk
from mocap.model.poses import Poses
from mocap.model.skeleton import Skeleton
from mocap.triangulate.rays import chunk_rays, triangulate_pairs
from mocap.util.arrays import finite_mean, pair_within, run_starts

CUT_M = 0.12  # The clustering's distance threshold.

_APART_M = 100.0  # Keeps two detections of one camera out of one cluster.
_LINK_M = 0.5  # A pose takes the identity of one that is this near,
_LINK_S = 2.0  # and this recent.
_MAX_STEPS = 20


class ThesisTracker:
    """`top_scores` (camera,) is the full scale of each camera's scores."""

    def __init__(
        self, rig: Rig, skeleton: Skeleton, top_scores: np.ndarray, subject_scale: float = 1.0, linkage: str = "average"
    ) -> None:
        self.rig, self.skeleton, self.top_scores, self.subject_scale = rig, skeleton, top_scores, subject_scale
        self._clustering = AgglomerativeClustering(
            None, metric="precomputed", linkage=linkage, distance_threshold=CUT_M
        )
        self._recent: dict[int, tuple[float, np.ndarray]] = {}
        self._people = 0

    def advance(self, chunk: Chunk) -> tuple[Poses, np.ndarray]:
        """The people in several frames, and for each (row, camera) the detection it came from, or -1."""
        cameras = np.repeat(np.arange(len(self.rig)), chunk.counts.sum(1))
        directions = chunk_rays(self.rig, chunk)
        scores = chunk.keypoints[..., 2] / self.top_scores[cameras, None]
        weights = np.where((scores > CONFIDENT) & np.isfinite(directions[..., 0]), scores, 0.0)
        groups = [
            (index, *views)
            for index in range(len(chunk.frames))
            for views in self._associate(*chunk.rows(index), directions, weights)
        ]
        table = np.array(groups, np.int64).reshape(-1, 1 + len(self.rig))
        index, detections = table[:, 0], table[:, 1:]
        view_weights = np.where(detections[..., None] >= 0, weights[detections], 0.0).swapaxes(0, 1)
        points_m, sigma_m = minimise_reprojection(self.rig, directions[detections].swapaxes(0, 1), view_weights)
        present = np.isfinite(points_m[..., 0])
        views = np.where(present, (view_weights > 0).sum(0), 0).astype(np.uint8)
        person = self._link(chunk.times_s[index], points_m)
        sigma_m = with_detector_bias(sigma_m, self.skeleton, 1.0, self.subject_scale)
        measured = points_m, sigma_m, views, np.zeros_like(present)
        poses = Poses(self.skeleton, chunk.frames[index], chunk.times_s[index], person, *measured)
        order = np.lexsort((person, index))
        order = order[person[order] >= 0]
        return poses[order], detections[order]

    def _associate(
        self, rows: np.ndarray, cameras: np.ndarray, directions: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """(person, camera): the rows that show each person, or -1."""
        body = self.skeleton.body_joints
        order = np.lexsort((np.nansum(directions[rows, :, 0], 1), cameras))  # List order must not matter.
        usable = order[weights[rows[order], :body].any(1)]
        rows, cameras = rows[usable], cameras[usable]
        first, second = np.nonzero(cameras[:, None] < cameras)
        if not len(first):
            return np.zeros((0, len(self.rig)), np.int64)
        gaps_m = triangulate_pairs(self.rig.centres_m[cameras], directions[rows, :body], first, second)[1]
        confident = weights[rows[first], :body] * weights[rows[second], :body] > 0
        means_m = finite_mean(np.where(confident | ~confident.any(1, keepdims=True), gaps_m, np.nan))
        distances_m = _APART_M * (1 - np.eye(len(rows)))
        distances_m[first, second] = distances_m[second, first] = np.minimum(means_m / self.subject_scale, 1.0)
        labels = self._clustering.fit_predict(distances_m)
        people = np.full((labels.max() + 1, len(self.rig)), -1)
        people[labels, cameras] = rows
        return people[(people >= 0).sum(1) > 1]

    def _link(self, times_s: np.ndarray, points_m: np.ndarray) -> np.ndarray:
        """Each row's identity, or -1 if it has no joint."""
        person = np.full(len(times_s), -1)
        real = np.flatnonzero(np.isfinite(points_m).any((1, 2)))
        for rows in np.split(real, run_starts(times_s[real]))[1:]:
            now_s = times_s[rows[0]]
            known = list(self._recent)
            last_m = np.array([last for _, last in self._recent.values()]).reshape(-1, *points_m.shape[1:])
            distances_m = finite_mean(np.linalg.norm(points_m[rows, None] - last_m, axis=-1))
            for row, column in pair_within(distances_m, _LINK_M * self.subject_scale):
                person[rows[row]] = known[column]
            for row in rows:
                if person[row] < 0:
                    person[row] = self._people
                    self._people += 1
                _, last = self._recent.get(person[row], (now_s, points_m[row]))
                self._recent[person[row]] = now_s, np.where(np.isnan(points_m[row]), last, points_m[row])
            self._recent = {who: seen for who, seen in self._recent.items() if now_s - seen[0] < _LINK_S}
        return person


def minimise_reprojection(rig: Rig, directions: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points (person, joint, 3) of least weighted squared error in undistorted pixels, and their sigma_m.

    directions: (camera, person, joint, 3) in the world. weights: (camera, person, joint), 0 for missing.
    Gauss-Newton, from the point nearest to the rays. Each person's residuals scale their sigma_m.
    """
    shape = weights.shape[1:]
    solvable = (weights > 0).sum(0) > 1
    weights = weights[:, solvable]
    rotations = np.array([camera.rotation for camera in rig])
    rays = np.where(weights[..., None] > 0, directions[:, solvable], rotations[:, None, 2])
    across = np.eye(3) - rays[..., None] * rays[..., None, :]
    normal = np.einsum("cp,cpij->pij", weights, across)
    points = _solve(normal, np.einsum("cp,cpij,cj->pi", weights, across, rig.centres_m))

    seen = rays @ rotations.mT
    seen = seen[..., :2] / seen[..., 2:]
    focals_px = np.array([np.diag(camera.lens.matrix)[:2] for camera in rig])[:, None]
    for _ in range(_MAX_STEPS):
        local = (points - rig.centres_m[:, None]) @ rotations.mT
        depth = np.where(weights[..., None] > 0, local[..., 2:], 1.0)
        ideal = local[..., :2] / depth
        residuals_px = (ideal - seen) * focals_px
        jacobian = (rotations[:, None, :2] - ideal[..., None] * rotations[:, None, 2:]) * (focals_px / depth)[..., None]
        weighted = (jacobian * weights[..., None, None]).mT
        normal = (weighted @ jacobian).sum(0)
        step = _solve(normal, (weighted @ residuals_px[..., None]).sum(0)[..., 0])
        points -= step
        if not (np.abs(step) > 1e-7).any():
            break

    points_m = np.full((*shape, 3), np.nan)
    points_m[solvable] = np.where((depth > 0).all(0), points, np.nan)
    chi2, dof, variance = np.zeros((3, *shape))
    chi2[solvable] = (weights * (residuals_px**2).sum(-1)).sum(0)
    dof[solvable] = 2 * (weights > 0).sum(0) - 3
    variance[solvable] = np.trace(np.linalg.inv(_damped(normal)), axis1=1, axis2=2)
    sigma_m = np.sqrt(variance * (chi2.sum(1) / np.maximum(dof.sum(1), 1))[:, None])
    return points_m, np.where(np.isfinite(points_m[..., 0]), sigma_m, np.nan)


def _damped(matrices: np.ndarray) -> np.ndarray:
    """Parallel rays leave a direction free."""
    return matrices + (1e-12 * np.trace(matrices, axis1=1, axis2=2)[:, None, None] + 1e-100) * np.eye(3)


def _solve(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.linalg.solve(_damped(matrices), vectors[..., None])[..., 0]
