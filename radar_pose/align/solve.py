"""From walks to an alignment: initial guess, refinement, rejection of scenes, and what stays unobservable."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mocap import InputError
from mocap.util.rotations import matrix_from_rodrigues
from radar_pose.align.echoes import Walk
from radar_pose.align.fit import PlacementFit, RefinedFit, refine, sees_elevation
from radar_pose.align.likelihood import OFFSET
from radar_pose.align.rough import find_offset, find_pose
from radar_pose.model.placement import Placement

# Each quantity: its parameter's index, its unit, the sigma past which it is undetermined (chosen), and the remedy.
_QUANTITIES = {
    "sideways": (3, "cm", 2.0, "walk near and far, over the whole view"),
    "forward": (4, "cm", 2.0, "walk near and far, over the whole view"),
    "height": (5, "cm", 2.0, "walk briskly towards the radar, to within 1.5 m"),
    "heading": (2, "degrees", 0.8, "walk near and far, over the whole view"),
    "tilt": (0, "degrees", 0.8, "walk near and far, swinging the arms"),
    "roll": (1, "degrees", 0.8, "walk on both sides of the view"),
}
_PER_SI_UNIT = {"cm": 100.0, "degrees": 180 / np.pi}
_MOST_CLOCK_SIGMA_S = 0.01  # Past this the clock offset is undetermined; chosen.
_LEAST_EXPLAINED = 0.25  # The share of inliers below which a scene is rejected; chosen.
_MIRROR_MARGIN = 0.05  # In mean log-likelihood: a mirrored elevation must fit so much better; chosen.
_RIVAL_MARGIN = 0.02  # In mean log-likelihood: another height this close is as plausible; chosen.
_HEIGHTS_M = (-0.4, 0.0, 0.4, 0.9)  # Starts above the initial guess, for a radar without elevation; chosen.


@dataclass(frozen=True, eq=False)
class Alignment:
    """`deviations` are in cm, degrees and, for the clock, ms. `undetermined` says why, for each unobservable one.

    `explained` is each aligned scene's share of moving echoes that its people account for.
    """

    placement: Placement
    deviations: dict[str, float]
    undetermined: dict[str, str]
    explained: dict[str, float]
    warnings: list[str]
    upright: np.ndarray

    def figures(self) -> dict[str, Any]:
        placement = self.placement
        level = Placement(placement.radar_from_world @ self.upright.T, placement.position_m)
        return {
            "position_m": placement.position_m.tolist(),
            "radar_from_world": placement.radar_from_world.tolist(),
            "angles_deg": level.angles_deg(),
            "offsets_s": placement.offsets_s,
            **{name: getattr(self, name) for name in ("deviations", "undetermined", "explained", "warnings")},
        }


def solve(walks: Sequence[Walk], upright: np.ndarray) -> Alignment:
    """`upright` turns the world so that z is up."""
    alone = {walk: offset for walk in walks if (offset := find_offset(walk))}
    scenes = _whole_scenes(walks, list(alone))
    if not scenes:
        raise InputError("in no scene do the radar and the cameras both see just one person walk. Record such a walk.")
    ambiguity = {name: max(alone[walk].ambiguity for walk in own) for name, own in scenes.items()}
    limit = max(min(ambiguity.values()), 0.6)
    leading = [walk for name, own in scenes.items() if ambiguity[name] <= limit for walk in own]
    first_s = [alone[walk].offset_s for walk in leading]
    placement = find_pose(leading, first_s, upright[2])

    offsets = {walk: offset for walk in walks if (offset := find_offset(walk, placement)) and offset.close}
    used = [walk for own in _whole_scenes(walks, list(offsets)).values() for walk in own]
    result = _multi_start(used, placement, [offsets[walk].offset_s for walk in used], upright[2]) if used else None
    if result and any(walk.unit == "elevation" for walk in used):
        _refuse_mirrored(used, result, leading, first_s, upright[2])
    least = max(result.explained.max() / 2, _LEAST_EXPLAINED) if result else 0
    agreeing = [walk for walk, share in zip(used, result.explained, strict=True) if share >= least] if result else []
    kept = [walk for own in _whole_scenes(walks, agreeing).values() for walk in own]
    if not result or not kept:
        raise InputError(
            "the radar's echoes do not follow the people that the cameras saw. Check that both recorded the same walk, "
            "and that `radar-pose heatmaps --picture` shows it; if not, check the board and the I/Q order."
        )
    if len(kept) < len(used):
        result = refine(kept, replace(result.fit, offsets_s=result.fit.offsets_s[[used.index(walk) for walk in kept]]))
    return _reported(walks, kept, result, upright, min(ambiguity.values()))


def _whole_scenes(walks: Sequence[Walk], chosen: Sequence[Walk]) -> dict[str, list[Walk]]:
    """The scenes of which every radar's walk is chosen."""
    scenes: dict[str, list[Walk]] = {}
    for walk in walks:
        scenes.setdefault(walk.scene, []).append(walk)
    return {name: own for name, own in scenes.items() if set(own) <= set(chosen)}


def _multi_start(walks: Sequence[Walk], start: Placement, offsets_s: Sequence[float], up: np.ndarray) -> RefinedFit:
    """Without elevation, a radar above the trunk looks much like one below it, so several heights are tried."""
    rises_m = [0.0] if sees_elevation(walks) else _HEIGHTS_M
    starts = (replace(start, position_m=start.position_m + each * up) for each in rises_m)
    results = [refine(walks, PlacementFit(each, np.array(offsets_s))) for each in starts]
    best = max(results, key=lambda result: result.score)
    rivals_m = [each.fit.placement.position_m @ up for each in results if each.score > best.score - _RIVAL_MARGIN]
    height = _QUANTITIES["height"][0]
    best.covariance[height, height] += (np.ptp(rivals_m) / 2) ** 2
    return best


def _refuse_mirrored(
    walks: Sequence[Walk], result: RefinedFit, leading: Sequence[Walk], first_s: Sequence[float], up: np.ndarray
) -> None:
    def mirrored(some: Sequence[Walk]) -> list[Walk]:
        return [replace(walk, echoes=replace(walk.echoes, sines=walk.echoes.sines * [1, -1])) for walk in some]

    other = refine(mirrored(walks), PlacementFit(find_pose(mirrored(leading), first_s, up), result.fit.offsets_s))
    if other.score > result.score + _MIRROR_MARGIN:
        raise InputError(
            "the elevation radar sees the feet above the head, so it is turned the other way than the settings say. In "
            'radar.toml, change `crossed` between "clockwise", the default, and "anticlockwise".'
        )


def _reported(
    walks: Sequence[Walk], kept: Sequence[Walk], result: RefinedFit, upright: np.ndarray, ambiguity: float
) -> Alignment:
    sigmas, fit = np.sqrt(np.diag(result.covariance)), result.fit
    deviations = {name: float(sigmas[place] * _PER_SI_UNIT[unit]) for name, (place, unit, *_) in _QUANTITIES.items()}
    deviations["clock"] = 1e3 * float(sigmas[OFFSET:].max())
    undetermined = dict(_undetermined(deviations, ambiguity))
    rotation = fit.placement.radar_from_world
    if not sees_elevation(kept):
        _, forward, top = rotation @ upright[2]
        rotation = matrix_from_rodrigues([np.arctan(forward / top), 0, 0]) @ rotation
        undetermined["tilt"] = "No walk can tell it, as the antennas lie in one row. The radar is taken to be level."
    offsets_s: dict[str, dict[str, float]] = {}
    explained: dict[str, float] = {}
    for walk, offset_s, share in zip(kept, fit.offsets_s.tolist(), result.explained.tolist(), strict=True):
        offsets_s.setdefault(walk.scene, {})[walk.unit] = offset_s
        explained[walk.scene] = min(share, explained.get(walk.scene, 1.0))
    warnings = [
        f"{scene}: its echoes do not follow its people, so its clock is unknown. Nobody walks, or the radar was moved."
        for scene in dict.fromkeys(walk.scene for walk in walks)
        if scene not in offsets_s
    ]
    placement = Placement(rotation, fit.placement.position_m, offsets_s)
    return Alignment(placement, deviations, undetermined, explained, warnings, upright)


def _undetermined(deviations: dict[str, float], ambiguity: float) -> Iterator[tuple[str, str]]:
    for name, (_, unit, limit, remedy) in _QUANTITIES.items():
        if deviations[name] > limit:
            yield name, f"It may be {2 * deviations[name]:.1f} {unit} off. To fix it, {remedy}."
    if ambiguity > 0.85:
        yield "clock", "The walk repeats itself, so another offset and pose fit as well. Walk an irregular path."
    elif deviations["clock"] > 1e3 * _MOST_CLOCK_SIGMA_S:
        yield "clock", f"It may be {2 * deviations['clock']:.0f} ms off. To fix it, walk for longer, turning often."
