"""Whether each camera's targets were clicked in the right order, where their layout is symmetric.

A camera whose list is reversed on a grid fits perfectly, on the far side of the room. Only what lies off the
pattern can tell: the floor, a measured target, or a point that other cameras see too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from mocap.calib.bundle import POSE, BundleFit, BundleModel, Observations, linearise
from mocap.calib.pnp import OUTLIER_RAD, is_collinear, pose_problem
from mocap.calib.targets.clicks import Targets
from mocap.calib.targets.initial_poses import MIN_TARGETS, is_underground
from mocap.calib.targets.symmetry import relabellings
from mocap.errors import InputError
from mocap.util.rotations import matrix_from_rodrigues, rigid_fit

_SIGNIFICANT = 36.0  # Times the variance: how much worse one order must fit than another. Six standard deviations.
_MIN_VARIANCE_PX2 = 1.0  # Nobody clicks better, and no tape measure is.
_MIN_MOVE = 0.02  # Share of its range: a camera that another order moves by less is at the same place.
_MIN_SUPPORT = 2  # Image coordinates that must agree. A measured target gives two, a point shared with one camera one.
_CROWDED = 0.5  # The distance to the next camera, over what it would be in another order.
_IN_SEQUENCE = 0.5  # The share of neighbours in the list that a reversed or rotated list leaves neighbours.
_OFF_PATTERN = "Add one target off the pattern and off its axes, and click it in every camera; it need not be measured."


@dataclass(frozen=True, eq=False)
class _Orders:
    """The orders in which one camera's clicks fit, the given one first, and its pose in each.

    support: (order,), the evidence for each from this camera alone, in image coordinates that agree.
    measured: measured targets place it. error_prone: a reversed or rotated list gives another order.
    """

    rotations: np.ndarray
    centres_m: np.ndarray
    support: np.ndarray
    measured: bool = True
    error_prone: bool = False


def check_click_order(
    targets: Targets, fit: BundleFit, known_m: np.ndarray, seen: Observations, kept: np.ndarray
) -> tuple[list[str], list[str]]:
    """Warnings and notes on the cameras whose order nothing settles. Refuses those whose order is shown to be wrong.

    `seen` has every click, of which the fit `kept` some. `known_m` is NaN where no coordinates were used.
    """
    names, model = targets.cameras, fit.model
    spans = seen.by_camera(len(names))
    place_of = {name: place for place, name in enumerate(targets.positions_m)}
    places = np.array([place_of[name] for name in targets.names])
    layout = np.flatnonzero(np.isfinite(known_m[:, 0]))

    @cache  # Most cameras see the same targets.
    def labellings(own: tuple[int, ...]) -> np.ndarray:
        return np.vstack([own, layout[relabellings(known_m[layout], np.searchsorted(layout, own))]])

    orders = []
    for camera, rows in enumerate(spans):
        clicks, measured = seen[rows], np.isin(seen.body[rows], layout)
        own, dropped = clicks[measured & kept[rows]], clicks[measured & ~kept[rows]]
        placed = len(own) >= MIN_TARGETS and not is_collinear(known_m[own.body])
        if placed and len(labels := labellings(tuple(own.body))) > 1:
            orders.append(_orders(names[camera], fit, known_m, own, dropped, labels, places))
        else:
            orders.append(_Orders(model.rotations[camera, None], model.centres_m[camera, None], np.zeros(1), placed))
    if all(len(each.support) == 1 for each in orders):
        return [], []

    rays = np.full((len(names), len(known_m), 3), np.nan)
    for camera, rows in enumerate(spans):
        rays[camera, seen.body[rows]] = model.lenses[camera].unproject(seen.pixels[rows])
    rays = rays[:, np.isnan(known_m[:, 0])]
    agreed = [_agreement(model, rays, camera, each) for camera, each in enumerate(orders)]
    settled, anchored = _settled(orders, agreed)
    unsettled = [camera for camera, each in enumerate(orders) if not settled[camera] and len(each.support) > 1]
    wrong = [camera for camera in unsettled if _is_refuted(orders[camera].support + agreed[camera] @ settled)]
    if wrong:
        clear = anchored or settled.sum() > len(wrong)
        rivals = "" if clear else f" (or else of {_listed(names, np.flatnonzero(settled))})"
        raise InputError(
            f"the targets' layout is symmetric, and the clicks of camera {_listed(names, wrong)}{rivals} are in a "
            "reversed or rotated order: only in another do they agree with the targets off the pattern. "
            "Click them again, from the same corner of the room as in the other cameras."
        )
    if not unsettled:
        return [], []
    if not anchored and settled.sum() == 1:  # The one that the others were compared with is as doubtful as they.
        unsettled = sorted({*unsettled, int(settled.argmax())})
    return _remarks(names, model, orders, unsettled)


def _orders(
    name: str,
    fit: BundleFit,
    known_m: np.ndarray,
    own: Observations,
    dropped: Observations,
    labels: np.ndarray,
    places: np.ndarray,
) -> _Orders:
    """`labels` (order, click) are the targets that `own` may be of. `places` are the targets' rows in the file."""
    model, camera = fit.model, own.camera[0]
    rotations, centres_m, costs_px2 = _poses(model, camera, known_m[labels], own.pixels)
    variance_px2 = max(costs_px2.min() / (2 * len(own) - POSE), fit.sigma_px**2, _MIN_VARIANCE_PX2)
    worse = (costs_px2 - costs_px2[0]) / variance_px2
    range_m = np.linalg.norm(known_m[own.body].mean(0) - centres_m[0])
    rival = (worse < _SIGNIFICANT) & (np.linalg.norm(centres_m - centres_m[0], axis=1) > _MIN_MOVE * range_m)
    below = is_underground(centres_m[:, 2], known_m)
    if below[0] and (rival & ~below).any():
        raise InputError(
            f"camera {name} comes out below the floor: the targets' layout is symmetric, and its clicks are in a "
            "mirrored order. Click them again, from the same corner of the room as in the other cameras."
        )
    possible = np.r_[0, np.flatnonzero(rival & ~below)]
    rotations, centres_m, lens = rotations[possible], centres_m[possible], model.lenses[camera]
    pixels = lens.project((known_m[dropped.body] - centres_m[:, None]) @ rotations.mT)
    explained = np.linalg.norm(pixels - dropped.pixels, axis=-1) < OUTLIER_RAD * lens.focal_px
    support = _MIN_SUPPORT * (explained.sum(1) + (worse[possible] < -_SIGNIFICANT))
    in_sequence = np.mean(np.abs(np.diff(places[labels[1, np.argsort(places[own.body])]])) == 1) >= _IN_SEQUENCE
    return _Orders(rotations, centres_m, support, error_prone=len(labels) > 2 or bool(in_sequence))


def _poses(
    model: BundleModel, camera: int, points_m: np.ndarray, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The camera's rotation, centre and cost if its clicks are of each set of points (order, click, 3).

    The sets are nearly congruent with the first, so one Gauss-Newton step from the moved pose is enough.
    """
    lens, rotation, translation_m = model.lenses[camera], model.rotations[camera], model.translations_m[camera]
    turns, shifts_m = rigid_fit(points_m, points_m[0])
    rotations, translations_m = rotation @ turns, shifts_m @ rotation.T + translation_m
    residuals_px = (lens.project(points_m @ rotations.mT + translations_m[:, None]) - pixels).reshape(len(turns), -1)
    problem = pose_problem(lens, (rotation, translation_m), points_m[0], pixels)
    by_pose = linearise(*problem).by_camera[..., :POSE].reshape(-1, POSE)
    steps = -residuals_px @ np.linalg.pinv(by_pose).T
    costs_px2 = np.sum((residuals_px + steps @ by_pose.T) ** 2, 1)
    steps = np.nan_to_num(steps - steps[0])  # The given pose stays, for it also fits the unmeasured points.
    turns = matrix_from_rodrigues(steps[:, 3:])
    rotations, translations_m = turns @ rotations, turns @ translations_m[..., None] + steps[:, :3, None]
    return rotations, -(rotations.mT @ translations_m)[..., 0], costs_px2


def _agreement(model: BundleModel, rays: np.ndarray, camera: int, orders: _Orders) -> np.ndarray:
    """(order, other camera): how many unmeasured points' rays (camera, point, 3) meet, in front of both cameras."""
    counts = np.zeros((len(orders.support), len(rays)))
    for other in set(range(len(rays))) - {camera}:
        shared = np.isfinite(rays[camera, :, 0] + rays[other, :, 0])
        mine, theirs = rays[camera, shared] @ orders.rotations, rays[other, shared] @ model.rotations[other]
        baseline_m, normal = (model.centres_m[other] - orders.centres_m)[:, None], np.cross(mine, theirs)
        # Both ranges and the gap are times the normal's squared length, which saves dividing by it.
        ranges = np.array([np.sum(np.cross(baseline_m, ray) * normal, -1) for ray in (theirs, mine)])
        gap = np.abs(np.sum(baseline_m * normal, -1)) * np.linalg.norm(normal, axis=-1)
        counts[:, other] = np.sum((ranges > 0).all(0) & (gap < OUTLIER_RAD * ranges.mean(0)), 1)
    return counts


def _settled(orders: list[_Orders], agreed: list[np.ndarray]) -> tuple[np.ndarray, bool]:
    """The most cameras that are shown to share an order, and whether some of them have no other.

    If all share one, the rig is right: at worst its world is turned as the layout allows.
    """

    def grown(settled: np.ndarray) -> np.ndarray:
        while True:
            scores = (each.support + counts @ settled for each, counts in zip(orders, agreed, strict=True))
            more = settled | np.array([each[0] > each[1:].max(initial=0) for each in scores])
            if (more == settled).all():
                return settled
            settled = more

    anchors = np.array([each.measured and len(each.support) == 1 for each in orders])
    if anchors.any():
        return grown(anchors), True
    # A camera that its own clicks refute is no reference for the others.
    sound = np.array([not _is_refuted(each.support) for each in orders])
    return max((grown(seed & sound) for seed in np.eye(len(orders), dtype=bool)), key=np.sum), False


def _is_refuted(scores: np.ndarray) -> bool:
    """Twice the given order's score, because among many points some meet by chance."""
    return bool(scores.max() >= 2 * scores[0] + _MIN_SUPPORT)


def _remarks(
    names: Sequence[str], model: BundleModel, orders: list[_Orders], unsettled: list[int]
) -> tuple[list[str], list[str]]:
    """A warning; or only a note, for a single symmetry that is not error-prone and that nothing hints at."""
    farthest_m, crowded = 0.0, []
    for camera in unsettled:
        centres_m = orders[camera].centres_m
        farthest_m = max(farthest_m, float(np.linalg.norm(centres_m - centres_m[0], axis=1).max()))
        next_m = np.linalg.norm(centres_m[:, None] - np.delete(model.centres_m, camera, 0), axis=-1).min(1)
        if next_m[0] < _CROWDED * next_m.max():
            crowded.append(camera)
    remark = (
        f"The layout of the targets in camera {_listed(names, unsettled)} is symmetric: clicked in a reversed or "
        f"rotated order they fit as well, with the camera up to {farthest_m:.1f} m away. {_OFF_PATTERN}"
    )
    if 0 < len(crowded) < len(unsettled):
        remark += f" Check first {_listed(names, crowded)}: another camera comes out close by."
    return ([remark], []) if crowded or any(orders[camera].error_prone for camera in unsettled) else ([], [remark])


def _listed(names: Sequence[str], cameras: Sequence[int] | np.ndarray) -> str:
    return ", ".join(names[camera] for camera in cameras)
