"""Two cameras' relative pose, by RANSAC on the epipolar constraint, without knowing who is who."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mocap.calib.people.matching import Sample
from mocap.model.camera import Camera
from mocap.model.scene import Scene
from mocap.util.arrays import run_starts, spread

_MAX_FRAMES = 120
_MAX_PAIRS = 3000  # Of detections, over those frames.
_HYPOTHESES = 6000  # Those that are drawn,
_SCORED = 300  # scored on all detections,
_REFINED = 6  # and refined.
_MIN_JOINTS = 6  # That two detections share.
_GATE = 0.025  # The Sampson distance, as a share of a person's size in the image.


@dataclass(frozen=True, eq=False)
class _Candidates:
    """Every pair of detections of one frame. `products` (pair, joint, 9) are 0 where a joint is not in both."""

    first: np.ndarray
    second: np.ndarray
    rays: np.ndarray  # (2, pair, joint, 3)
    products: np.ndarray
    known: np.ndarray
    sizes_rad: np.ndarray

    def closeness(self, matrices: np.ndarray) -> np.ndarray:
        """(matrix, pair, joint), by the Sampson distance from each fundamental matrix."""
        a, b = self.rays.reshape(2, -1, 3)
        algebraic = matrices.reshape(-1, 9) @ self.products.reshape(-1, 9).T
        slopes2 = np.sum((matrices[:, :2] @ a.T) ** 2 + (matrices.mT[:, :2] @ b.T) ** 2, 1)
        gates2 = slopes2.reshape(-1, *self.known.shape) * (_GATE * self.sizes_rad[:, None]) ** 2
        return self.known * gates2 / (gates2 + algebraic.reshape(gates2.shape) ** 2 + 1e-300)

    def agreement(self, closeness: np.ndarray) -> np.ndarray:
        """(matrix,): the mean, over the first camera's detections, of their best partner's closeness."""
        starts = run_starts(self.first)
        return np.maximum.reduceat(closeness.sum(-1) / self.known.sum(-1), starts, 1).mean(1)

    def mutual_best(self, closeness: np.ndarray) -> np.ndarray:
        """(pair,): those that are each other's best, from one matrix's closeness."""
        means, mutual = closeness.sum(-1) / self.known.sum(-1), np.ones(len(self.first), bool)
        for rows in (self.first, self.second):
            best = np.zeros(rows.max() + 1)
            np.maximum.at(best, rows, means)
            mutual &= means == best[rows]
        return mutual


def relative_pose(scene: Scene, a: str, b: str) -> tuple[float, Camera] | None:
    """How well the best pose fits, from 0 to 1, and camera b at distance 1 in camera a's frame.

    Each hypothesis pairs three detections at random, and fits the eight-point algorithm to their joints.
    """
    found = _candidates(scene, a, b)
    if not found:
        return None
    rng = np.random.default_rng(0)
    grams = found.products.mT @ found.products / found.sizes_rad[:, None, None] ** 2
    joints = found.known.sum(1)
    chances = joints**2 / np.bincount(found.first)[found.first]
    triples = rng.choice(len(grams), (_HYPOTHESES, 3), p=chances / chances.sum())
    values, vectors = np.linalg.eigh(grams[triples].sum(1))
    # A good guess fits its own joints, and no second matrix does.
    guesses = vectors[np.argsort(np.abs(values[:, 0]) / (values[:, 1] + 1e-300))[:_SCORED], :, 0].reshape(-1, 3, 3)
    fits = np.concatenate([found.agreement(found.closeness(part)) for part in np.array_split(guesses, 15)])
    poses = [pose for guess in guesses[np.argsort(-fits)[:_REFINED]] for pose in _refined(found, guess)]
    if not poses:
        return None
    fit, rotation, translation = max(poses, key=lambda pose: pose[0])
    return fit, replace(scene.rig[b], rotation=rotation, translation_m=translation)


def _refined(found: _Candidates, matrix: np.ndarray) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """Alternate matching with the reweighted eight-point algorithm (IRLS), and end with an essential matrix."""
    for _ in range(6):
        closeness = found.closeness(matrix[None])[0]
        means = closeness.sum(1, keepdims=True) / found.known.sum(1, keepdims=True)
        weights = closeness * found.mutual_best(closeness)[:, None] * np.sqrt(means)
        rows = (found.products * (weights / found.sizes_rad[:, None])[..., None]).reshape(-1, 9)
        matrix = np.linalg.eigh(rows.T @ rows)[1][:, 0].reshape(3, 3)
    closeness = found.closeness(matrix[None])[0]
    a, b = found.rays[:, found.known & found.mutual_best(closeness)[:, None]]
    a, b = (each[spread(len(each), 1500)] for each in (a, b))
    if len(a) >= 3 * _MIN_JOINTS:
        a, b, gate = a[:, :2].copy(), b[:, :2].copy(), _GATE * float(np.median(found.sizes_rad))
        essential, inliers = cv2.findEssentialMat(a, b, np.eye(3), cv2.USAC_ACCURATE, 0.999, gate)
        if essential is not None:
            in_front, rotation, translation, _ = cv2.recoverPose(essential[:3], a, b, np.eye(3), mask=inliers.copy())
            fit = float(found.agreement(found.closeness(essential[None, :3]))[0])
            yield fit * in_front / max(int(np.count_nonzero(inliers)), 1), rotation, translation


def _candidates(scene: Scene, a: str, b: str) -> _Candidates | None:
    counts = scene.select([a, b]).counts.prod(0)
    shared = np.flatnonzero(counts)
    frames = min(_MAX_FRAMES, 1 + _MAX_PAIRS * len(shared) // max(counts.sum(), 1))
    mine, theirs = (Sample.at(scene, name, shared[spread(len(shared), frames)]) for name in (a, b))
    first, second = np.nonzero(mine.frames[:, None] == theirs.frames)
    own, other = scene.rig[a].lens.unproject(mine.pixels), scene.rig[b].lens.unproject(theirs.pixels)
    rays = np.array([own[first], other[second]])
    known = (rays[0, ..., 2] > 0.1) & (rays[1, ..., 2] > 0.1)
    enough = known.sum(1) >= min(_MIN_JOINTS, known.shape[1])
    if enough.sum() < 3:
        return None
    rays, known = rays[:, enough], known[enough]
    rays = np.where(known[..., None], rays / rays[..., 2:], np.nan)
    sizes_rad = np.linalg.norm(np.nanmax(rays, 2) - np.nanmin(rays, 2), axis=-1).mean(0)
    sizes_rad = np.maximum(sizes_rad, np.median(sizes_rad))  # A partly hidden person is no smaller.
    rays = np.nan_to_num(rays)
    products = (rays[1, ..., None] * rays[0, ..., None, :]).reshape(*known.shape, 9)
    return _Candidates(first[enough], second[enough], rays, products, known, sizes_rad)
