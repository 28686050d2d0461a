"""People who walk about, pass each other and wave, or punch and kick."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mocap.errors import InputError
from mocap.model.anatomy import REST_POSE_M, rest_pose_m
from mocap.model.poses import Poses
from mocap.model.skeleton import Skeleton
from mocap.util.rotations import matrix_from_rodrigues

_STRIDE_M = 1.3  # An adult's two steps. Chosen.
_PERSONAL_SPACE_M = 1.0  # People repel each other within this distance. Chosen.
_STEP_S = 0.02  # The time step at which paths are integrated.
_FOOT = ("ankle", "big_toe", "small_toe", "heel")
_PIVOTS = {"knee": _FOOT, "hip": ("knee", *_FOOT), "elbow": ("wrist",), "shoulder": ("elbow", "wrist")}


def walking_people(
    skeleton: Skeleton,
    people: int,
    seconds: float,
    fps: float = 30.0,
    radius_m: float = 2.0,
    speed_m_s: float = 1.1,
    seed: int = 0,
) -> Poses:
    """People of different heights, within about `radius_m` of the origin. One seed gives one motion at any rate."""
    if np.isnan(rest_pose_m(skeleton)).all():
        raise InputError(f"skeleton {skeleton.name} has no human joint to animate. Use a built-in one.")
    rng = np.random.default_rng(seed)
    sizes, wave_phases = rng.uniform(0.9, 1.1, people), rng.uniform(0, 2 * np.pi, people)
    path = _paths(people, int(seconds / _STEP_S) + 2, radius_m, speed_m_s, rng)
    times_s = np.arange(round(seconds * fps)) / fps
    points_m = np.empty((len(times_s), people, len(skeleton), 3))
    for person in range(people):
        x, y, heading, walked_m, speed = _along(path[:, person], times_s)
        wave = np.clip(4 * np.sin(0.7 * times_s + wave_phases[person]) - 3, 0, 1)
        body = _gait(skeleton, 2 * np.pi * walked_m / _STRIDE_M + wave_phases[person], np.minimum(speed, 1.5), wave)
        turned = body @ matrix_from_rodrigues(heading[:, None] * [0, 0, 1]).mT
        points_m[:, person] = sizes[person] * turned + np.stack([x, y, 0 * x], -1)[:, None]
    frame = np.repeat(np.arange(len(times_s)), people)
    person_ids = np.tile(np.arange(people), len(times_s))
    return Poses.from_points(skeleton, frame, times_s[frame], person_ids, points_m.reshape(-1, len(skeleton), 3))


def among_bystanders(skeleton: Skeleton, bystanders: int, seconds: float, size: float = 1.0, seed: int = 0) -> Poses:
    """At 30 fps: person 0, of `size`, walks near the origin, while the others shuffle about 4 to 6.5 m from it."""
    rng = np.random.default_rng(seed)
    subject = walking_people(skeleton, 1, seconds, radius_m=1.2, seed=seed)
    people = [replace(subject, points_m=size * subject.points_m)]
    for person in range(1, bystanders + 1):
        angle, radius_m, speed_m_s = rng.uniform([0, 4.0, 0.05], [2 * np.pi, 6.5, 0.5])
        one = walking_people(skeleton, 1, seconds, radius_m=0.6, speed_m_s=speed_m_s, seed=int(rng.integers(2**31)))
        place_m = radius_m * np.array([np.cos(angle), np.sin(angle), 0])
        people.append(replace(one, person=one.person + person, points_m=one.points_m + place_m))
    return Poses.concatenate(people).in_order()


def treadmill_walker(skeleton: Skeleton, seconds: float, fps: float, seed: int = 0) -> Poses:
    """Somebody who walks on the spot at the origin. Strides of about a second vary by 3 %, and the body sways."""
    rng, times_s = np.random.default_rng(seed), np.arange(round(seconds * fps)) / fps
    knots_s = np.arange(0, seconds + 2.0)
    rate_hz, x_m, y_m = (np.interp(times_s, knots_s, each) for each in rng.normal([1, 0, 0], 0.03, (len(knots_s), 3)).T)
    body = _gait(skeleton, 2 * np.pi * np.cumsum(rate_hz) / fps, np.full(len(times_s), 1.3), 0 * times_s)
    return _one_person(skeleton, times_s, body + np.stack([x_m, y_m, 0 * x_m], -1)[:, None])


def gesturing_person(skeleton: Skeleton, seconds: float, fps: float, size: float = 1.0, seed: int = 0) -> Poses:
    """Somebody within about 1.7 m of the origin who walks, halts, squats, reaches, waves and drinks."""
    rng, times_s = np.random.default_rng(seed), np.arange(round(seconds * fps)) / fps

    def now_and_then(share: float, every_s: float) -> np.ndarray:
        """Moves smoothly between 0 and 1, and is 1 for about `share` of the time."""
        states = rng.random(int(seconds / every_s) + 3) < share
        step, within = np.divmod(times_s / every_s + rng.random(), 1)
        done = np.clip(within * every_s / 0.7, 0, 1)
        before, after = states[step.astype(int)].astype(float), states[step.astype(int) + 1]
        return before + (after - before) * done**2 * (3 - 2 * done)

    halted = now_and_then(0.25, 2.5)
    walking_s = np.cumsum(1 - halted) / fps
    path = _paths(1, int(seconds / _STEP_S) + 2, 1.7, 1.0, rng)[:, 0]
    x, y, heading, walked_m, speed = _along(path, walking_s)
    squat, sides = halted * now_and_then(0.4, 1.7), []
    for beat in 2 * np.pi * walked_m / (_STRIDE_M * size) + np.array([[0], [np.pi]]):
        knee, hip, elbow, shoulder = _swings(beat, np.minimum(speed, 1.5) * (1 - halted))
        reach, drink = now_and_then(0.25, 1.9), now_and_then(0.25, 2.3)
        wave = reach * now_and_then(0.5, 2.1) * (0.7 + 0.4 * np.sin(rng.uniform(6, 10) * times_s))
        elbow = elbow + (1 - reach) * 2.0 * drink + wave
        sides.append((knee - 1.7 * squat, hip + 1.0 * squat, elbow, shoulder + 1.4 * reach + 0.4 * drink + 0.6 * wave))
    body, rest_m = _posed(skeleton, *sides), REST_POSE_M["left_ankle"][2]
    # The lower foot stays on the floor; a soft minimum spares the body a jolt at each step.
    ankles_m = body[:, skeleton.index(["left_ankle", "right_ankle"]), 2]
    body[..., 2] += (rest_m + 0.02 * np.log(np.exp(-ankles_m / 0.02).mean(1)))[:, None]
    points_m = size * body @ matrix_from_rodrigues(heading[:, None] * [0, 0, 1]).mT
    return _one_person(skeleton, times_s, points_m + np.stack([x, y, 0 * x], -1)[:, None])


def _paths(people: int, steps: int, radius_m: float, speed_m_s: float, rng: np.random.Generator) -> np.ndarray:
    """(step, person, 5): x, y, heading, distance walked and speed, by a social force model with random goals."""

    def anywhere() -> np.ndarray:
        return radius_m * np.sqrt(rng.random(people)) * np.exp(2j * np.pi * rng.random(people))

    index = np.arange(people)
    position = radius_m * np.sqrt((index + rng.uniform(0.2, 0.8)) / people) * np.exp(2.4j * index + 7j * rng.random())
    goal, pace = anywhere(), speed_m_s * rng.uniform(0.8, 1.2, people)
    velocity = pace * (goal - position) / np.abs(goal - position)
    heading, walked_m, path = np.angle(velocity), np.zeros(people), np.empty((steps, people, 5))
    for step in range(steps):
        path[step] = np.column_stack([position.real, position.imag, heading, walked_m, np.abs(velocity)])
        goal = np.where((np.abs(goal - position) < 0.5) | (rng.random(people) < 0.2 * _STEP_S), anywhere(), goal)
        apart = position[:, None] - position
        push = (apart / (np.abs(apart) + 1e-9) * np.clip(_PERSONAL_SPACE_M - np.abs(apart), 0, None)).sum(1)
        wanted = pace * ((goal - position) / np.abs(goal - position) + push * (3.5 + 1j))
        velocity += (wanted - velocity) * _STEP_S / 0.4
        heading = heading + np.angle(velocity * np.exp(-1j * heading)) * _STEP_S / 0.2
        position, walked_m = position + velocity * _STEP_S, walked_m + np.abs(velocity) * _STEP_S
    return path


def striking_person(skeleton: Skeleton, strikes: int, fps: float = 30.0, out_s: float = 0.15) -> Poses:
    """Somebody at the origin who, each second, punches with the right arm or kicks with the left leg, in turn.

    A strike takes `out_s` to its full reach, and half as long again to come back.
    """
    times_s = np.arange(round(strikes * fps)) / fps
    since_s = times_s % 1 - 0.3
    done = np.clip(np.minimum(since_s / out_s, (2.5 * out_s - since_s) / (1.5 * out_s)), 0, 1)
    reach = done**3 * (10 - 15 * done + 6 * done**2)  # A minimum-jerk trajectory.
    punch, kick = reach * (times_s % 2 < 1), reach * (times_s % 2 >= 1)
    body = _posed(
        skeleton,
        left=(-0.1 - 0.6 * np.sin(np.pi * kick), 0.1 + 1.2 * kick, 2.2 + 0 * kick, 0.3 + 0 * kick),
        right=(-0.1 + 0 * punch, 0 * punch, 2.2 - 2.1 * punch, 0.1 + 1.4 * punch),
    )
    return _one_person(skeleton, times_s, body)


def _one_person(skeleton: Skeleton, times_s: np.ndarray, points_m: np.ndarray) -> Poses:
    return Poses.from_points(skeleton, np.arange(len(times_s)), times_s, np.zeros(len(times_s), int), points_m)


def _along(path: np.ndarray, times_s: np.ndarray) -> list[np.ndarray]:
    return [np.interp(times_s, _STEP_S * np.arange(len(path)), each) for each in path.T]


def _swings(beat: np.ndarray, vigour: np.ndarray) -> tuple[np.ndarray, ...]:
    """One side's angles at `_PIVOTS` while walking."""
    return (
        -vigour * (0.1 + 0.8 * ((1 + np.cos(beat + 0.5)) / 2) ** 3),
        vigour * (0.1 + 0.35 * np.sin(beat)),
        0.35 - 0.2 * vigour * np.sin(beat),
        -0.35 * vigour * np.sin(beat),
    )


def _gait(skeleton: Skeleton, phase: np.ndarray, vigour: np.ndarray, wave: np.ndarray) -> np.ndarray:
    knee, hip, elbow, shoulder = _swings(phase + np.pi, vigour)
    body = _posed(skeleton, _swings(phase, vigour), (knee, hip, elbow + 0.7 * wave, shoulder + 1.8 * wave))
    body[..., 2] -= 0.04 * (vigour * np.sin(phase) ** 2)[:, None]  # The hips sink as the legs spread.
    return body


def _posed(skeleton: Skeleton, left: Sequence[np.ndarray], right: Sequence[np.ndarray]) -> np.ndarray:
    """(time, joint, 3) of the reference body, facing along x, from each side's swing at `_PIVOTS` in radians."""
    frames = len(left[0])
    joints = {name: np.tile(np.array(point, float), (frames, 1)) for name, point in REST_POSE_M.items()}
    for side, swings_rad in (("left", left), ("right", right)):
        for (pivot, moved), forward_rad in zip(_PIVOTS.items(), swings_rad, strict=True):
            turn, centre = matrix_from_rodrigues(forward_rad[:, None] * [0, -1, 0]), joints[f"{side}_{pivot}"]
            for name in moved:
                joints[f"{side}_{name}"] = centre + (turn @ (joints[f"{side}_{name}"] - centre)[..., None])[..., 0]
    return np.stack([joints.get(name, np.full((frames, 3), np.nan)) for name in skeleton.joints], 1)
