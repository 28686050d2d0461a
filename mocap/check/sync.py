"""All cameras' offsets in time at once, to a frame, from how well each pair's rays meet at each lag.

It needs no sound pair to start from, so it serves cameras that were all started by hand. It maximises the summed
agreement of the pairs by coordinate ascent, and cannot choose between the strides of a steady gait.
"""

from itertools import combinations, product

import numpy as np

from mocap.calib.people.matching import Reference, Sample
from mocap.check import clock
from mocap.model.scene import Scene

_SAMPLED = 120  # Detections of a camera.
_PARTNERS = 3  # Each camera is paired with so many after it in the rig, and as many before.
_MOST_LAGS = 300  # More than that are tried coarsely first.
_SWEEPS = 3  # Of coordinate ascent.
_CLEARLY = 1.12  # An offset must raise its camera's agreement by this factor.
_MEETING = 0.55  # With no partner at this share of the best pair's agreement, a camera's fault is not in time alone.
_OVERLAP = 0.4  # The share of the recording that two cameras must have in common.


def solve_offsets_s(scene: Scene, names: list[str]) -> dict[str, float]:
    """How much later each camera shows events, for those that clearly differ from the most or from the first."""
    fps = scene.timeline.fps
    reach = int(min(clock.FURTHEST_S, (1 - _OVERLAP) * np.ptp(scene.timeline.times_s)) * fps)
    step = 1 if 2 * reach < _MOST_LAGS else max(round(clock.COARSE_S * fps), 1)
    references = [Reference.of_camera(scene, name) for name in names]
    rays = [Sample.of(scene, name, _SAMPLED).rays_in(scene, name) for name in names]
    pairs = [(a, b) for a, b in combinations(range(len(names)), 2) if min(b - a, len(names) - b + a) <= _PARTNERS]

    def agreement(a: int, b: int, lag: int) -> float:
        return references[a].agreement(rays[b].earlier(lag / fps))

    # curves[a, b, middle + k]: b is k steps later than a. Lags beyond the reach agree as badly as any.
    steps = reach // step
    middle, lags = 2 * steps, np.arange(-steps, steps + 1)
    curves = np.zeros((len(names), len(names), 2 * middle + 1))
    for a, b in pairs:
        curve = np.array([agreement(a, b, step * lag) for lag in lags.tolist()])
        curve *= clock.prior(step * lags / fps, np.ptp(scene.timeline.times_s))
        curves[a, b] = np.pad(curve, steps, constant_values=curve.min())
        curves[b, a] = curves[a, b, ::-1]

    def fits(offsets: np.ndarray, camera: int) -> np.ndarray:
        """At each of `lags`, against the others at their offsets."""
        return np.take_along_axis(curves[:, camera], middle + lags - offsets[:, None], 1).sum(0)

    def ascended(offsets: np.ndarray) -> tuple[float, np.ndarray]:
        for _, camera in product(range(_SWEEPS), range(len(names))):
            offsets[camera] = lags[fits(offsets, camera).argmax()]
        return sum(fits(offsets, camera)[steps + offsets[camera]] for camera in range(len(names))), offsets

    # The ascent starts from no offsets, and from each camera's best lag to each of its partners.
    starts = [lags[each[:, steps : steps + len(lags)].argmax(1)] * each.any(1) for each in curves]
    offsets = max(map(ascended, [np.zeros(len(names), int), *starts]), key=lambda each: each[0])[1]
    near = np.abs(offsets[:, None] - offsets) <= 1
    offsets = np.clip(offsets - offsets[near.sum(1).argmax()], -steps, steps)
    for camera in range(len(names)):
        fit = fits(offsets, camera)
        best = max(curves[other, camera, middle + offsets[camera] - offsets[other]] for other in range(len(names)))
        if not (fit[steps + offsets[camera]] > _CLEARLY * fit[steps] and best > _MEETING * curves.max()):
            offsets[camera] = 0

    frames = offsets * step

    def fine_fit(camera: int, own: int) -> float:
        trial = np.where(np.arange(len(names)) == camera, own, frames)
        return sum(agreement(a, b, trial[b] - trial[a]) for a, b in pairs if camera in (a, b))

    if step > 1:
        for camera in np.flatnonzero(offsets).tolist():
            tried = frames[camera] + np.arange(-step, step + 1)
            frames[camera] = tried[np.argmax([fine_fit(camera, each) for each in tried])]
    return {name: float(each / fps) for name, each in zip(names, frames, strict=True) if each}
