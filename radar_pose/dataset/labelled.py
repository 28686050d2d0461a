"""Radar frames labelled with the people's poses at the same instants, and a check that the two agree."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mocap import InputError
from mocap.util.threads import in_threads
from radar_pose.dataset.contents import Sensing
from radar_pose.formats.radar_toml import radar_table
from radar_pose.model.choices import Clutter
from radar_pose.model.frames import Frames
from radar_pose.model.motion import Motion
from radar_pose.model.placement import Placement
from radar_pose.model.radar import Radar
from radar_pose.signal.processor import Processing, Processor

_BANDS_M_S = (0.15, 0.45, 0.8, 1.4)  # The edges of the Doppler bands, on each side of zero; chosen.
LABELS = {"labels_m": np.nan, "sigma_m": np.nan, "person": -1}  # The arrays of labels, with their fill values.
_POINTS = 64  # Of each radar in each frame; chosen.
_MARGIN_M = 0.3  # Maps reach this far past the furthest joint; chosen.
_BINS_STEP = 16  # Maps have a multiple of so many range bins; chosen.
_FLOOR_DB = 12.0  # Below the noise of a whole map, as a band has only a part of it; chosen.
_FAST_M_S = 0.6  # A frame is checked if joints have this radial velocity; chosen.
_NEAR_M = 0.3  # An echo this close to a joint agrees with the labels; chosen.
_LEAST_SNR_DB = 15.0  # Of an echo that is checked; chosen.
_FEWEST_CHECKED = 40  # Frames; chosen.
_LEAST_AGREEMENT = 0.5  # The share of checked frames below which a scene is misaligned; chosen.


class Misaligned(InputError):
    pass


@dataclass(frozen=True, eq=False)
class LabelledScene:
    """A scene. `offset_s` takes the times of its blocks to the clock of its motion."""

    name: str
    blocks: Iterable[Mapping[str, Frames]]
    motion: Motion
    offset_s: float = 0.0


def furthest_range_m(motion: Motion, placement: Placement) -> float:
    """How far from the radar people went."""
    return float(np.nanpercentile(np.linalg.norm(placement.to_radar(motion.poses.points_m[::5]), axis=-1), 99.9))


def processing_for(radar: Radar, furthest_m: float, clutter: Clutter) -> Processing:
    """Maps of 32 angles, that reach just past where people went."""
    bins = int(np.searchsorted(radar.range_m, furthest_m + _MARGIN_M))
    last_m = radar.range_m[: -(-max(bins, 1) // _BINS_STEP) * _BINS_STEP][-1]
    most_m = float(last_m + radar.range_step_m / 2)
    return Processing(
        clutter=clutter, angle_step_deg=4, angle_limit_deg=62, max_range_m=most_m, bands_m_s=_BANDS_M_S, points=_POINTS
    )


def sensing_for(processor: Processor, first: Mapping[str, Frames], like: Sensing | None = None) -> Sensing:
    """From a scene's first block. It keeps the levels of a sensing that it is to be `like`."""
    period_s, times_s = processor.radar.frame_period_s, next(iter(first.values())).time_s
    if len(times_s) > 1 and np.median(np.diff(times_s)) > 1.2 * period_s:
        period_s = float(np.median(np.diff(times_s)))  # Cubes that were kept only at the cameras' frames.
    if like and abs(period_s / like.frame_period_s - 1) < 0.1:  # Measured periods jitter.
        period_s = like.frame_period_s
    floor_db = like.floor_db if like and like.radar else _floor_db(processor, first)
    return Sensing(round(period_s, 4), radar_table(processor.radar), processor.processing, floor_db)


def _floor_db(processor: Processor, block: Mapping[str, Frames]) -> float:
    """Just under the noise, which most cells of a map hold after static clutter removal."""
    quiet = Processor(processor.radar, Processing(clutter=Clutter.MEAN, angle_step_deg=30))
    power = quiet(next(iter(block.values())).samples)["range_azimuth"]
    return round(float(10 * np.log10(np.median(power[power > 0]) if power.any() else 1.0)) - _FLOOR_DB, 1)


def append_labelled(
    append: Callable[[Mapping[str, np.ndarray]], None],
    scene: LabelledScene,
    processor: Processor,
    sensing: Sensing,
    placement: Placement,
) -> float:
    """The rows of the frames that the cameras cover.

    Returns the share of those with fast motion in which the strongest moving echo lies on a label.
    """
    begin_s, end_s = scene.motion.times_s[[0, -1]]
    shift_s = scene.offset_s + processor.radar.active_s / 2

    def covered() -> Iterator[Mapping[str, Frames]]:
        for block in scene.blocks:
            times_s = next(iter(block.values())).time_s + shift_s
            if (inside := (times_s >= begin_s) & (times_s <= end_s)).any():
                yield block if inside.all() else {name: each[inside] for name, each in block.items()}

    def labelled(block: Mapping[str, Frames]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        rows = processor(block)
        moments = scene.motion.at(times_s := rows["time_s"] + shift_s)
        labels_m = placement.to_radar(moments.points_m)
        on_label = _on_label(rows["points"][:, :_POINTS], labels_m, moments.velocity_m_s @ placement.radar_from_world.T)
        labels = {"labels_m": labels_m.astype("f4"), "sigma_m": moments.sigma_m.astype("f4"), "person": moments.person}
        return sensing.stored(rows) | labels | {"time_s": times_s}, on_label

    hits = []
    for rows, on_label in in_threads(labelled, covered()):
        append(rows)
        hits.append(on_label)
    return _agreement(scene, hits)


def _on_label(points: np.ndarray, labels_m: np.ndarray, velocity_m_s: np.ndarray) -> np.ndarray:
    labels_m, velocity_m_s = (each.reshape(len(points), -1, 3) for each in (labels_m, velocity_m_s))
    range_m = np.linalg.norm(labels_m, axis=-1)
    fast = (np.abs(np.vecdot(labels_m, velocity_m_s)) > _FAST_M_S * range_m).sum(1) > 3
    strength = np.where(np.abs(points[..., 3]) > _FAST_M_S / 2, points[..., 4], 0)
    echo = points[np.arange(len(points)), strength.argmax(1), None]
    echo_m = np.sqrt(np.nansum(echo[..., :3] ** 2, -1))
    aside_m = np.nan_to_num(labels_m[..., 0] - echo[..., 0])
    return (np.hypot(range_m - echo_m, aside_m) < _NEAR_M).any(1)[fast & (strength.max(1) > _LEAST_SNR_DB)]


def _agreement(scene: LabelledScene, hits: list[np.ndarray]) -> float:
    if not hits:
        raise InputError(f"{scene.name}: its radar and cameras share no moment. Run `radar-pose align` again.")
    on_label = np.concatenate(hits)
    if len(on_label) < _FEWEST_CHECKED:
        return np.nan
    if on_label.mean() < _LEAST_AGREEMENT:
        raise Misaligned(
            f"{scene.name}: its labels lie on the echoes in only {on_label.mean():.0%} of the frames, so the radar or "
            "the cameras have moved, or a clock is off. Run `radar-pose align` again, or move the scene away."
        )
    return float(on_label.mean())
