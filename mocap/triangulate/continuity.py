"""Whether a recording's frames follow each other in time, judged from its 2D poses alone.

Tracking and smoothing assume that people move little from frame to frame. Stills, cuts, sparse frames and a wrong
frame rate break that, so both run on *motion time*: the stated time, stretched until the motion is what a body can do.
The measure is a variogram: how far a pose is from the nearest pose in the same camera, some frames earlier. It rises
with the lag for motion, and is flat for unrelated frames.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mocap.compiled.jit import inline, kernel, routine
from mocap.model.anatomy import least_joints, rest_pose_m
from mocap.model.detections import Chunk
from mocap.model.scene import Scene
from mocap.util.arrays import median, row_medians

UNRELATED_S = 0.3  # Frames further apart say little of each other: limbs swing to and fro in twice this.
_BETWEEN_STILLS_S = 4.0  # Longer than the tracker remembers anybody.
_ACROSS_CUT_S = 1.0  # A cut may be a few lost frames, after which people are near where they were.

_ADULT_RADIUS_M = 0.5  # The RMS distance of a standing adult's keypoints from their middle. For other subjects.
_BRISK_M_S = 2.0  # The mean speed of a jogger's joints in an image. Faster motion stretches the time.
_NOISE_M = 0.08  # A change of pose that a poor detector's jitter stays under. Real videos have 0.005 to 0.03.
_FARTHEST_M = 0.35  # A sprinter's change at 30 fps stays under this.
_LAG = 3  # Frames.
_RISING = 0.55  # The change at lag 1 over that at _LAG is a third for steady motion,
_FLAT = 0.88  # 0.8 for a detector's drifting noise, and 1 for stills.
_SHAPE_FRAMES = 61  # That ratio is noisy, so it is a median over this many frames,
_CHANGE_FRAMES = 9  # and the usual change over this many.
_CUT = 3.0  # A cut changes so many times more than the frames around it.
_MIN_STRETCH = 1.5  # Less is within what tracking allows anyway.
_SUSPECT_STRETCH = 3.0  # Few but sprinters need more.
_SPEED_QUANTILE = 0.8  # People rest too, so the stretch follows their faster frames.
_COHERENT = 0.5  # From this correlation between neighbouring joints on, all of a change counts as motion.
_LARGEST = 3  # Detections that are looked at in each camera. Far bystanders are mostly noise.
# Rows of the changes: the lower median, as stills need a majority; the upper, as no camera sees motion towards
# itself; and the lower if a left/right swap is no change.
_LOW, _HIGH, _UNSIDED = range(3)


class MotionClock:
    """Gives a scene's consecutive chunks their motion times, and counts what it changed."""

    def __init__(self, scene: Scene) -> None:
        body = np.arange(scene.skeleton.body_joints)
        mirrored = np.where(scene.skeleton.mirrored[body] < len(body), scene.skeleton.mirrored[body], body)
        neighbours = scene.skeleton.bone_pairs if scene.skeleton.bones else np.column_stack([body[:-1], body[1:]])
        # The reference body tells a close-up's scale from a whole body's.
        front_view_m = np.ascontiguousarray(rest_pose_m(scene.skeleton)[body, 1:])
        self._scene = scene
        self._body = mirrored, neighbours, front_view_m, least_joints(scene.skeleton)
        self._done = 0
        self._added_s = 0.0
        self._stills = self._cuts = 0
        self._stretches: list[float] = []

    def times_s(self, chunk: Chunk) -> np.ndarray:
        first, end = self._done, self._done + len(chunk.frames)
        steps_s = np.diff(chunk.times_s, prepend=self._scene.timeline.times_s[max(first - 1, 0)])
        changes_m = self._changes_m(chunk, 1)
        if first:
            changes_m[:, 0] = self._changes_m(self._scene.chunk(slice(first - 1, first + 1)), 1)[:, 1]
        usual_m = _running_median(changes_m[:_UNSIDED], _CHANGE_FRAMES)
        stills, stretch = self._judge(chunk, usual_m, median(steps_s[steps_s > 0]))
        jump_m = np.maximum(np.maximum(_CUT * usual_m[_HIGH], _NOISE_M), _BRISK_M_S * steps_s)
        unrelated = stills | (changes_m[_UNSIDED] > jump_m)
        apart_s = np.where(stills, _BETWEEN_STILLS_S, _ACROSS_CUT_S)
        added_s = np.where(unrelated, np.maximum(apart_s - steps_s, 0), (stretch - 1) * steps_s)
        added_s = self._added_s + np.cumsum(added_s)
        self._done, self._added_s = end, added_s[-1]
        self._stills += int(stills.sum())
        self._cuts += int(np.sum(unrelated & ~stills))
        self._stretches.append(stretch)
        return chunk.times_s + added_s

    def notes(self) -> list[str]:
        """What the user should know of the frames so far."""
        notes = []
        if self._stills:
            notes.append(
                f"{self._stills} of {self._done} frames are unrelated to the one before, as stills are. Each is solved "
                "on its own, and people are told apart there by build alone."
            )
        if self._cuts:
            notes.append(f"People jump in {self._cuts} of the frames, as at a cut. No path is smoothed across those.")
        if (stretch := median(np.array(self._stretches))) > _SUSPECT_STRETCH:
            notes.append(
                f"At {self._scene.timeline.fps:.4g} fps, people move at about {stretch * _BRISK_M_S:.0f} m/s. "
                "If they do not, set fps in scene.toml: positions are right, but times are not."
            )
        return notes

    def _judge(self, chunk: Chunk, usual_m: np.ndarray, usual_s: float) -> tuple[np.ndarray, float]:
        """Which frames are stills, and the factor on the steps between the others."""
        low_m, high_m = usual_m
        if not usual_s <= UNRELATED_S or not (high_m > min(_NOISE_M, _MIN_STRETCH * _BRISK_M_S * usual_s)).any():
            return np.zeros(len(low_m), bool), 1.0
        later_m = _running_median(np.roll(self._changes_m(chunk, _LAG)[:_UNSIDED], -(_LAG // 2), 1), _CHANGE_FRAMES)
        large = low_m > _NOISE_M
        ratios = _running_median(np.where(large, low_m / np.maximum(later_m[_LOW], _NOISE_M), np.nan), _SHAPE_FRAMES)
        stills = large & ((high_m > _FARTHEST_M) | ((low_m > 2 * _NOISE_M) & ~(ratios < _RISING)))
        # Smaller changes are stills among other stills, or if they last and are flatter than a detector's noise.
        lasting = (_running_median(low_m, _SHAPE_FRAMES) > _NOISE_M) & (ratios > _FLAT)
        stills |= (low_m > _NOISE_M / 2) & (lasting | (_running_median(stills * 1.0, _SHAPE_FRAMES) > 0))
        # The slope leaves out the noise, which is the same at every lag, but it is too low for motion to and fro.
        slopes_m = np.maximum((later_m[_HIGH] - high_m) / (_LAG - 1), high_m - _NOISE_M)[~stills]
        slopes_m = np.sort(slopes_m[np.isfinite(slopes_m)])
        stretch = slopes_m[int(_SPEED_QUANTILE * len(slopes_m))] / (_BRISK_M_S * usual_s) if len(slopes_m) else 1.0
        return stills, float(stretch) if stretch > _MIN_STRETCH else 1.0

    def _changes_m(self, chunk: Chunk, lag: int) -> np.ndarray:
        """(row, frame): how far people are from their poses `lag` frames earlier, in metres on an adult.

        The rows are medians over the cameras' largest detections, and NaN unless two cameras have any.
        """
        changes = np.full((2, len(chunk.frames), len(chunk.starts), _LARGEST), np.nan)
        _pose_changes(chunk.starts, chunk.keypoints, *self._body, lag, np.zeros(_LARGEST), changes)
        own, unsided = changes.reshape(2, len(chunk.frames), -1)
        medians = np.array([-row_medians(-own), row_medians(own), -row_medians(-unsided)])
        return np.where(np.isfinite(changes[0, :, :, 0]).sum(1) > 1, medians, np.nan)


def _running_median(values: np.ndarray, width: int) -> np.ndarray:
    """Along the last axis, NaN left out."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(width // 2, width // 2)], constant_values=np.nan)
    return row_medians(sliding_window_view(padded, width, -1).reshape(-1, width)).reshape(values.shape)


@kernel
def _pose_changes(
    starts: np.ndarray,
    keypoints: np.ndarray,
    mirrored: np.ndarray,
    neighbours: np.ndarray,
    reference_m: np.ndarray,
    least: int,
    lag: int,
    radii_px: np.ndarray,
    changes: np.ndarray,
) -> None:
    """Fill `changes` (2, frame, camera, detection) for the largest detections: as labelled, and ignoring sides."""
    for camera in range(len(starts)):
        for frame in range(lag, changes.shape[1]):
            for slot in range(len(radii_px)):
                radii_px[slot] = 0.0
            for row in range(starts[camera, frame], starts[camera, frame + 1]):
                radius_px = _radius(keypoints[row], keypoints[row], len(mirrored))
                smallest = 0
                for slot in range(len(radii_px)):
                    if radii_px[slot] < radii_px[smallest]:
                        smallest = slot
                if not radius_px > radii_px[smallest]:
                    continue
                earlier = keypoints[starts[camera, frame - lag] : starts[camera, frame - lag + 1]]
                radius_m = _radius(reference_m, keypoints[row], len(mirrored))
                m_per_px = (radius_m if radius_m > 0 else _ADULT_RADIUS_M) / radius_px
                nearest_px, nearest = _nearest_px(keypoints[row], earlier, mirrored, least, False)
                unsided_px = nearest_px
                if _NOISE_M / 2 < nearest_px * m_per_px < np.inf:
                    unsided_px = _nearest_px(keypoints[row], earlier, mirrored, least, True)[0]
                    nearest_px *= _coherence(keypoints[row], earlier[nearest], neighbours)
                    unsided_px = min(unsided_px, nearest_px)
                if nearest_px < np.inf:
                    radii_px[smallest] = radius_px
                    changes[0, frame, camera, smallest] = nearest_px * m_per_px
                    changes[1, frame, camera, smallest] = unsided_px * m_per_px


@inline
def _radius(points: np.ndarray, pose: np.ndarray, joints: int) -> float:
    """The RMS distance from their middle of those points (joint, 2) that the pose has. NaN if there are none."""
    count = sum_u = sum_v = squares = 0.0
    for joint in range(joints):
        u, v = np.float64(points[joint, 0]), np.float64(points[joint, 1])
        if u + v + pose[joint, 0] < np.inf:
            count, sum_u, sum_v = count + 1, sum_u + u, sum_v + v
            squares = squares + u * u + v * v
    return np.sqrt(squares / count - (sum_u * sum_u + sum_v * sum_v) / count**2)


@routine
def _nearest_px(
    pose: np.ndarray, others: np.ndarray, mirrored: np.ndarray, least: int, unsided: bool
) -> tuple[float, int]:
    """The mean distance to the keypoints of the nearest of some poses, infinite if none shares enough; and which."""
    nearest_px, nearest = np.inf, 0
    for other in range(len(others)):
        count, sum_px = 0, 0.0
        for joint in range(len(mirrored)):
            u, v = pose[joint, 0], pose[joint, 1]
            distance2 = (u - others[other, joint, 0]) ** 2 + (v - others[other, joint, 1]) ** 2
            if distance2 < np.inf:
                if unsided:
                    twin = others[other, mirrored[joint]]
                    distance2 = np.fmin(distance2, (u - twin[0]) ** 2 + (v - twin[1]) ** 2)
                count, sum_px = count + 1, sum_px + np.sqrt(distance2)
                if sum_px > nearest_px * len(mirrored):
                    break
        if count >= least and sum_px / count < nearest_px:
            nearest_px, nearest = sum_px / count, other
    return nearest_px, nearest


@routine
def _coherence(pose: np.ndarray, earlier: np.ndarray, neighbours: np.ndarray) -> float:
    """The share of a change that is no jitter. Neighbouring joints move together, and jitter each on their own."""
    apart = each = 0.0
    for pair in range(len(neighbours)):
        a, b = neighbours[pair, 0], neighbours[pair, 1]
        au, av = pose[a, 0] - earlier[a, 0], pose[a, 1] - earlier[a, 1]
        bu, bv = pose[b, 0] - earlier[b, 0], pose[b, 1] - earlier[b, 1]
        if au + bu < np.inf:
            apart = apart + (au - bu) ** 2 + (av - bv) ** 2
            each = each + au * au + av * av + bu * bu + bv * bv
    correlation = 1.0 - apart / each if each > 0 else 1.0
    return min(max(correlation / _COHERENT, 0.0), 1.0)
