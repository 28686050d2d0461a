"""The cameras to trust at first, found pair by pair from epipolar errors, since nothing is yet known in 3D."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice, permutations, product

import numpy as np

from mocap.calib.people.matching import Reference, Sample
from mocap.check import clock
from mocap.check.file_faults import best_file_correction, other_images, other_owners, rays_under
from mocap.check.sync import solve_offsets_s
from mocap.model.corrections import Correction, corrected, with_clocks
from mocap.model.scene import Scene
from mocap.util.arrays import median, spread

_MOST_FRAMES = 5400  # Only so many are looked at: three minutes at 30 fps.
_FRAMES = 100  # Of those, pairs are compared in so many.
_SHORT_FRAMES = 300  # Such a recording is quickly searched, and too short to tell its sound pairs by.
_SAMPLED = 200  # Detections on which one camera's corrections are tried,
_FEW = 40  # and those of both cameras of a pair.
_SOUND = 0.62  # The agreement of a pair that needs no repair.
_LINKED = 0.75  # The share of the best pair's agreement that all pairs of a group must have.
_CLEARLY = 1.2  # The factor by which a repaired pair must beat the best unrepaired one.
_MOST_PAIRS = 6
_PEOPLE_AGREE = 0.45  # The agreement of cameras with the people whom they triangulate, if those are real.


def synchronised(base: Scene, corrections: dict[str, Correction]) -> dict[str, Correction]:
    """With all cameras' offsets in time, unless their rays meet as it is."""
    scene, names, fits = _pair_fits(base, corrections)[1:]
    if not fits:
        return corrections
    all_meet = min(fits.values()) > _LINKED * max(fits.values()) and max(fits.values()) > _SOUND
    if all_meet and len(scene) > _SHORT_FRAMES and len(names) > 2:  # A single pair has none to compare with.
        return corrections
    offsets_s = solve_offsets_s(scene, names)
    return corrections | {
        name: replace(corrections[name], offset_s=corrections[name].offset_s + by_s) for name, by_s in offsets_s.items()
    }


def _pair_fits(
    base: Scene, corrections: dict[str, Correction]
) -> tuple[slice, Scene, list[str], dict[tuple[str, str], float]]:
    """The stretch that is looked at, as a scene; the cameras that see anybody there; and how well each pair agrees."""
    first = int(next(iter(base.shared_instants), 0))
    stretch = slice(first, first + _MOST_FRAMES)
    scene = corrected(base, corrections).clip(stretch)
    names = [name for name, counts in zip(scene.rig.names, scene.counts, strict=True) if counts.any()]
    shared = scene.shared_instants
    instants = shared[spread(len(shared), _FRAMES)]
    rays = {name: Sample.at(scene, name, instants).rays_in(scene, name) for name in names}
    fits = {(a, b): Reference.of_rays(scene, rays[a]).agreement(rays[b]) for a, b in permutations(names, 2)}
    fits = {(a, b): max(fit, fits[b, a]) for (a, b), fit in fits.items()}  # Bystanders count against one side only.
    return stretch, scene, names, fits if len(shared) else {}


def first_cameras(
    base: Scene, corrections: dict[str, Correction], eager: bool
) -> tuple[list[str], dict[str, Correction]]:
    """The largest group in which all pairs agree, grown greedily. Failing that, a repaired pair and its corrections.

    With `eager`, a repaired pair is taken if it is better at all. That is for evenly spaced cameras, which agree fairly
    well even when each has its neighbour's file.
    """
    stretch, scene, names, fits = _pair_fits(base, corrections)
    if not fits:
        return [], {}
    best = max(fits.values())

    def grown(group: list[str]) -> list[str]:
        while others := [(min(fits[name, each] for each in group), name) for name in names if name not in group]:
            if max(others)[0] < _LINKED * best:
                break
            group.append(max(others)[1])
        return group

    seeds = sorted(combinations(names, 2), key=lambda pair: -fits[pair])[:_MOST_PAIRS]
    group = max((grown(list(pair)) for pair in seeds if fits[pair] >= _LINKED * best), key=len)
    if eager or best < _SOUND:
        # A poor detector's rays fit a little better at some wrong size, so a group that works is left as it is.
        try_files = eager or len(group) < 3 or not _shows_people(scene.select(group))
        repairs = sorted(
            _repaired_pairs(base, corrections, scene, stretch, names, try_files), key=lambda each: -each[0]
        )
        for fit, pair in repairs[:_MOST_PAIRS]:
            better = fit > (1.0 if eager else _CLEARLY) * best
            if better and _shows_people(corrected(base, corrections | pair).clip(stretch).select(pair)):
                return list(pair), pair
    return group, {}


def _shows_people(scene: Scene) -> bool:
    """Whether the tracker finds people. Rays can also meet in bodies of an impossible size, which it rejects."""
    people = Reference.of_people(scene)
    fits = [people.agreement(Sample.of(scene, name, _SAMPLED).rays_in(scene, name)) for name in scene.rig.names]
    return len(people.times_s) > 0.3 * int(scene.counts.min(0).sum()) and median(np.array(fits)) > _PEOPLE_AGREE


def _repaired_pairs(
    base: Scene, corrections: dict[str, Correction], scene: Scene, stretch: slice, names: list[str], try_files: bool
) -> Iterator[tuple[float, dict[str, Correction]]]:
    """The agreement of some pairs of cameras under corrections: of one, or of both."""
    raw = with_clocks(base, corrections).clip(stretch)
    for a, b in islice(zip(names, np.roll(names, -1).tolist(), strict=True), _MOST_PAIRS):
        sample, current_a, current_b = Sample.of(raw, b, _SAMPLED), corrections[a], corrections[b]
        if not len(sample):
            continue
        reference = Reference.of_camera(scene, a)
        rays = rays_under(current_b, raw, b, sample)
        lag_s = clock.peaks_s(rays, reference)[0]
        yield (
            reference.agreement(rays.earlier(lag_s)),
            {a: current_a, b: replace(current_b, offset_s=current_b.offset_s + lag_s)},
        )
        if not try_files:
            continue
        found = best_file_correction(current_b, raw, b, sample, reference)
        if found.belongs_to != (current_a.belongs_to or a):
            yield reference.agreement(rays_under(found, raw, b, sample)), {a: current_a, b: found}

        few = Sample.of(raw, b, _FEW)
        other = Sample.at(raw, a, np.unique(np.searchsorted(raw.timeline.frames, few.frames)))
        if not len(few) or not len(other):
            continue
        images = [each for each in other_images(current_b, raw, b, few, exact=True) if each.changes_pixels]
        pairs = [(_with_same_image(current_a, each, raw, a, b), each) for each in images]
        if a in names[:2]:
            owners = product(other_owners(current_a, raw, a), other_owners(current_b, raw, b))
            pairs += [(one, two) for one, two in owners if (one.belongs_to or a) != (two.belongs_to or b)]
        for one, two in pairs:
            fit = Reference.of_rays(raw, rays_under(one, raw, a, other)).agreement(rays_under(two, raw, b, few))
            yield 0.97 * fit, {a: one, b: two}  # One fault is likelier than two.


def _with_same_image(current: Correction, image: Correction, scene: Scene, name: str, other: str) -> Correction:
    """The camera with its images turned and scaled as the other's are."""
    turned = Correction(quarter_turns=image.quarter_turns)
    mine, theirs = current.camera(scene, name).lens.size_px, image.camera(scene, other).lens.size_px
    width, height = np.round(np.divide(image.size_px(theirs), turned.size_px(theirs)) * turned.size_px(mine))
    size_px = (int(width), int(height)) if image.image_size else None
    return replace(current, image_size=size_px, quarter_turns=image.quarter_turns, moves=())
