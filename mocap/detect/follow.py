"""Tracking by keypoints: each pose gives the next frame's crop, so the person detector runs once in some frames."""

from collections.abc import Sequence

import numpy as np

from mocap.detect.model import PersonPose, PoseModel, Region

MOST_PEOPLE = 40  # In a frame. These values are chosen.

_SAME_POSE = 0.06  # Joints this close, as a share of a region's height, are duplicates.
_SAME_REGION = 0.12  # Likewise for regions' centres.
_MOST_MISSES = 4  # Frames for which a lost track is still sought.
_WEAKER = 0.8  # A pose with this share of another's score is a duplicate if it lies on the other's limbs.
_MOST_AHEAD = 4  # Frames that share one region, to fill a batch.
_RETRY = 0.5  # A new person with this share of `keep_score` gets a second crop.


def follow(model: PoseModel, images: Sequence[np.ndarray], regions: Sequence[Region]) -> list[list[PersonPose]]:
    """The people in each image. `regions` are where they were in the frame before.

    Detecting people costs far more than keypoints, so it is done in the last image. Newcomers are tracked backwards.
    """
    if model.bottom_up:
        found = (model.estimate([(image, model.find(image)[0])]) for image in images)
        return [[each for each in frame if each.score >= model.start_score] for frame in found]
    people: list[list[PersonPose]] = [[] for _ in images]
    _track(model, images, people, regions)
    newcomers = find_others(model, images[-1], people[-1])
    people[-1] += newcomers
    _track(model, images[-2::-1], people[-2::-1], [each.region for each in newcomers])
    return people


def find_others(model: PoseModel, image: np.ndarray, known: Sequence[PersonPose]) -> list[PersonPose]:
    regions: list[Region] = []
    for region in model.find(image):
        taken = [*regions, *(each.region for each in known)]
        if len(taken) < MOST_PEOPLE and not any(_near(region, other) for other in taken):
            regions.append(region)
    people = model.estimate([(image, region) for region in regions])
    # The detector's region is rough. The one that the keypoints give shows better whether somebody is there.
    again = [each for each in people if _RETRY * model.keep_score <= each.score < model.start_score]
    people += model.estimate([(image, each.region) for each in again])
    return _pose_nms(model, [each for each in people if each.score >= model.start_score], known)


def _track(
    model: PoseModel, images: Sequence[np.ndarray], people: Sequence[list[PersonPose]], regions: Sequence[Region]
) -> None:
    """Add to each image's people those who were in `regions` just before."""
    done, tracks = 0, [(region, 0) for region in regions]
    while tracks and done < len(images):
        ahead = images[done : done + min(max(model.batch_size // len(tracks), 1), _MOST_AHEAD)]
        found = model.estimate([(image, region) for image in ahead for region, _ in tracks])
        for first in range(0, len(found), len(tracks)):
            now = found[first : first + len(tracks)]
            kept = _pose_nms(model, [each for each in now if each.score >= model.keep_score], people[done])
            people[done].extend(kept)
            done += 1
        # Somebody who is missed for a moment is sought where they last were.
        lost = [track for track, each in zip(tracks, now, strict=True) if each.score < model.keep_score]
        tracks = [(each.region, 0) for each in kept]
        tracks += [(region, misses + len(ahead)) for region, misses in lost if misses + len(ahead) <= _MOST_MISSES]


def _near(a: Region, b: Region) -> bool:
    apart_px = np.hypot(a.u_px - b.u_px, a.v_px - b.v_px) + abs(a.height_px - b.height_px) / 4
    return bool(apart_px < _SAME_REGION * min(a.height_px, b.height_px))


def _pose_nms(model: PoseModel, people: Sequence[PersonPose], known: Sequence[PersonPose]) -> list[PersonPose]:
    """Non-maximum suppression: drops duplicates of known people, and of those with a higher score."""
    kept: list[PersonPose] = []
    for each in sorted(people, key=lambda each: -each.score):
        if not any(_is_duplicate(model, each, other) for other in [*known, *kept]):
            kept.append(each)
    return kept


def _is_duplicate(model: PoseModel, person: PersonPose, of: PersonPose) -> bool:
    """Whether most of its joints, by score, are the other's on either side; or, if weaker, lie on their limbs."""
    points_px = person.keypoints[:, :2]
    weights = np.maximum(person.keypoints[:, 2], 0) ** 2
    either_side_px = [of.keypoints[:, :2], of.keypoints[model.skeleton.mirrored, :2]]
    apart_px = np.linalg.norm(points_px - either_side_px, axis=-1).min(0)
    if person.score < _WEAKER * of.score and len(bones := model.skeleton.bone_pairs):
        a, b = of.keypoints[bones.T, :2]
        limbs_px = (a + np.linspace(0, 1, 6)[:, None, None] * (b - a)).reshape(-1, 2)
        apart_px = np.linalg.norm(points_px[:, None] - limbs_px, axis=-1).min(1)
    return bool(weights @ (apart_px < _SAME_POSE * of.region.height_px) > 0.6 * weights.sum())
