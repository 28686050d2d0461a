"""Whether each camera's targets were clicked in the right order, where their layout is symmetric.

A camera whose list is reversed on a grid fits perfectly, on the far side of the room. Only what lies off the
pattern can tell: the floor, a measured target, or a point that other cameras see too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mocap.calib.bundle import POSE, Fit, Model, Observations, linearise
from mocap.calib.pnp import GROSS_RAD, is_collinear
from mocap.calib.targets.clicks import Targets
from mocap.calib.targets.initial_poses import LEAST_TARGETS, is_underground
from mocap.calib.targets.symmetry import relabellings
from mocap.errors import InputError
from mocap.rotations import cross, matrix_from_rodrigues, rigid_fit

_CLEARLY = 36.0  # Times the variance: how much worse one order must fit than another. Six standard deviations.
_LEAST_VARIANCE_PX2 = 1.0  # Nobody clicks better, and no tape measure is.
_ELSEWHERE = 0.02  # Of its range: a camera that another order moves by less is at the same place.
_PROOF = 2  # Image coordinates that must agree. A measured target gives two, a point shared with one camera one.
_CROWDED = 0.5  # The distance to the next camera, over what it would be in another order.
_IN_SEQUENCE = 0.5  # The share of neighbours in the list that a reversed or rotated list leaves neighbours.
_OFF_PATTERN = "Add one target off the pattern and off its axes, and click it in every camera; it need not be measured."


@dataclass(frozen=True, eq=False)
class _Orders:
    """The orders in which one camera's clicks fit, the given one first, and its pose in each.

    support: (order,), the evidence for each from this camera alone, in image coordinates that agree.
    measured: it is placed by measured targets. inviting: their pattern invites a slip.
    """

    rotations: np.ndarray
    centres_m: np.ndarray
    support: np.ndarray
    measured: bool = True
    inviting: bool = False


def judge_order(
    targets: Targets, fit: Fit, known_m: np.ndarray, seen: Observations, kept: np.ndarray
) -> tuple[list[str], list[str]]:
    """Warnings and notes on the cameras whose order nothing settles. Refuses those whose order is shown to be wrong.

    `seen` has every click, of which the fit `kept` some. `known_m` is NaN where no coordinates were used.
    """
    names, model = targets.cameras, fit.model
    spans = seen.by_camera(len(names))
    place_of = {name: place for place, name in enumerate(targets.positions_m)}
    places = np.array([place_of[name] for name in targets.names])
    ways: dict[bytes, np.ndarray] = {}  # Most cameras see the same targets.
    orders = [
        _orders(name, fit, camera, known_m, seen[rows], kept[rows], places, ways)
        for camera, (name, rows) in enumerate(zip(names, spans, strict=True))
    ]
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
        rivals = (
            "" if anchored or settled.sum() > len(wrong) else f" (or else of {_listed(names, np.flatnonzero(settled))})"
        )
        raise InputError(
            f"the targets' layout is symmetric, and the clicks of camera {_listed(names, wrong)}{rivals} are in a "
            "reversed or rotated order: only in another do they agree with the targets off the pattern. "
            "Click them again, from the same corner of the room as in the other cameras."
        )
    if not unsettled:
        return [], []
    if not anchored and settled.sum() == 1:  # The one that the others were held against is as doubtful as they.
        unsettled = sorted({*unsettled, int(settled.argmax())})
    return _remarks(names, model, orders, unsettled)


def _orders(
    name: str,
    fit: Fit,
    camera: int,
    known_m: np.ndarray,
    clicks: Observations,
    kept: np.ndarray,
    places: np.ndarray,
    ways: dict[bytes, np.ndarray],
) -> _Orders:
    model, layout, measured = (
        fit.model,
        np.flatnonzero(np.isfinite(known_m[:, 0])),
        np.isfinite(known_m[clicks.body, 0]),
    )
    own, dropped = clicks[measured & kept], clicks[measured & ~kept]
    given = model.rotations[camera, None], model.centres_m[camera, None], np.zeros(1)
    if len(own) < LEAST_TARGETS or is_collinear(known_m[own.body]):
        return _Orders(*given, measured=False)
    if (key := own.body.tobytes()) not in ways:
        ways[key] = layout[relabellings(known_m[layout], np.searchsorted(layout, own.body))]
    if not len(ways[key]):
        return _Orders(*given)

    labels = np.vstack([own.body, ways[key]])
    rotations, centres_m, costs_px2 = _poses(model, camera, known_m[labels], own.pixels)
    variance_px2 = max(costs_px2.min() / (2 * len(own) - POSE), fit.sigma_px**2, _LEAST_VARIANCE_PX2)
    worse = (costs_px2 - costs_px2[0]) / variance_px2
    range_m = np.linalg.norm(known_m[own.body].mean(0) - centres_m[0])
    rival = (worse < _CLEARLY) & (np.linalg.norm(centres_m - centres_m[0], axis=1) > _ELSEWHERE * range_m)
    below = is_underground(centres_m[:, 2], known_m)
    if below[0] and (rival & ~below).any():
        raise InputError(
            f"camera {name} comes out below the floor: the targets' layout is symmetric, and its clicks are in a "
            "mirrored order. Click them again, from the same corner of the room as in the other cameras."
        )
    possible = np.r_[0, np.flatnonzero(rival & ~below)]
    rotations, centres_m, lens = rotations[possible], centres_m[possible], model.lenses[camera]
    pixels = lens.project((known_m[dropped.body] - centres_m[:, None]) @ rotations.mT)
    explained = np.linalg.norm(pixels - dropped.pixels, axis=-1) < GROSS_RAD * lens.focal_px
    listed = places[labels[1, np.argsort(places[own.body])]]
    return _Orders(
        rotations,
        centres_m,
        _PROOF * (explained.sum(1) + (worse[possible] < -_CLEARLY)),
        inviting=len(labels) > 2 or bool(np.mean(np.abs(np.diff(listed)) == 1) >= _IN_SEQUENCE),
    )


def _poses(
    model: Model, camera: int, points_m: np.ndarray, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The camera's rotation, centre and cost if its clicks are of each set of points (order, click, 3).

    The sets are nearly congruent with the first, so one Gauss-Newton step from the moved pose is enough.
    """
    lens, rotation, translation_m = model.lenses[camera], model.rotations[camera], model.translations_m[camera]
    turns, shifts_m = rigid_fit(points_m, points_m[0])
    rotations, translations_m = rotation @ turns, shifts_m @ rotation.T + translation_m
    residuals_px = (lens.project(points_m @ rotations.mT + translations_m[:, None]) - pixels).reshape(len(turns), -1)
    alone = Model.of_points((lens,), rotation[None], translation_m[None], points_m[0])
    clicks = Observations.of_points(np.zeros(len(pixels), int), np.arange(len(pixels)), pixels)
    by_pose = linearise(alone, clicks).by_camera[..., :POSE].reshape(-1, POSE)
    steps = -residuals_px @ np.linalg.pinv(by_pose).T
    costs_px2 = np.sum((residuals_px + steps @ by_pose.T) ** 2, 1)
    steps = np.nan_to_num(steps - steps[0])  # The given pose stays, for it also fits the unmeasured points.
    turns = matrix_from_rodrigues(steps[:, 3:])
    rotations, translations_m = turns @ rotations, turns @ translations_m[..., None] + steps[:, :3, None]
    return rotations, -(rotations.mT @ translations_m)[..., 0], costs_px2


def _agreement(model: Model, rays: np.ndarray, camera: int, orders: _Orders) -> np.ndarray:
    """(order, other camera): how many unmeasured points' rays (camera, point, 3) meet, in front of both cameras."""
    counts = np.zeros((len(orders.support), len(rays)))
    for other in set(range(len(rays))) - {camera}:
        shared = np.isfinite(rays[camera, :, 0] + rays[other, :, 0])
        mine, theirs = rays[camera, shared] @ orders.rotations, rays[other, shared] @ model.rotations[other]
        baseline_m, normal = (model.centres_m[other] - orders.centres_m)[:, None], cross(mine, theirs)
        # Both ranges and the gap are times the normal's squared length, which saves dividing by it.
        ranges = np.array([np.sum(cross(baseline_m, ray) * normal, -1) for ray in (theirs, mine)])
        gap = np.abs(np.sum(baseline_m * normal, -1)) * np.linalg.norm(normal, axis=-1)
        counts[:, other] = np.sum((ranges > 0).all(0) & (gap < GROSS_RAD * ranges.mean(0)), 1)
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
    # A camera that its own clicks refute is nothing to hold the others against.
    sound = np.array([not _is_refuted(each.support) for each in orders])
    return max((grown(seed & sound) for seed in np.eye(len(orders), dtype=bool)), key=np.sum), False


def _is_refuted(scores: np.ndarray) -> bool:
    """Twice the given order's score, because among many points some meet by chance."""
    return bool(scores.max() >= 2 * scores[0] + _PROOF)


def _remarks(
    names: Sequence[str], model: Model, orders: list[_Orders], unsettled: list[int]
) -> tuple[list[str], list[str]]:
    """A warning; or a note, for a lone symmetry that no slip in the list would give and nothing hints at."""
    farthest_m, crowded = 0.0, []
    for camera in unsettled:
        centres_m = orders[camera].centres_m
        farthest_m = max(farthest_m, float(np.linalg.norm(centres_m - centres_m[0], axis=1).max()))
        next_m = np.linalg.norm(centres_m[:, None] - np.delete(model.centres_m, camera, 0), axis=-1).min(1)
        if next_m[0] < _CROWDED * next_m.max():
            crowded.append(camera)
    hint = f" Check first {_listed(names, crowded)}: another camera comes out close by." * (
        0 < len(crowded) < len(unsettled)
    )
    remark = (
        f"The layout of the targets in camera {_listed(names, unsettled)} is symmetric: clicked in a reversed or "
        f"rotated order they fit as well, with the camera up to {farthest_m:.1f} m away. {_OFF_PATTERN}{hint}"
    )
    return ([remark], []) if crowded or any(orders[camera].inviting for camera in unsettled) else ([], [remark])


def _listed(names: Sequence[str], cameras: Sequence[int] | np.ndarray) -> str:
    return ", ".join(names[camera] for camera in cameras)
