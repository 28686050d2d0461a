"""Radar frames joined to the people's motion."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from mocap import InputError
from mocap.kit import Progress, unreported
from mocap.learn.splits import Take, split_takes
from radar_pose.choices import Clutter
from radar_pose.dataset.contents import Contents, Sensing
from radar_pose.dataset.file import writing
from radar_pose.formats.radar_toml import radar_table
from radar_pose.frames import Frames
from radar_pose.motion import Motion
from radar_pose.placement import Placement
from radar_pose.radar import Radar
from radar_pose.signal.processor import Processing, Processor
from radar_pose.threads import in_threads

_BANDS_M_S = (0.15, 0.45, 0.8, 1.4)
_POINTS = 64
_MARGIN_M, _BINS_STEP = 0.3, 16
_FLOOR_DB = 12.0  # Below the noise of a whole map, as a band has only a part of it.
_BRISK_M_S, _NEAR_M, _CLEAR_DB = 0.6, 0.3, 15.0
_FEWEST_JUDGED, _LEAST_AGREEMENT = 40, 0.5


@dataclass(frozen=True, eq=False)
class Source:
    """A scene. `offset_s` takes the times of its blocks to the clock of its motion."""

    name: str
    subject: str
    blocks: Iterable[Mapping[str, Frames]]
    expected_frames: int
    motion: Motion
    offset_s: float = 0.0


def processing_for(radar: Radar, sources: Sequence[Source], placement: Placement, clutter: Clutter) -> Processing:
    """Maps of 32 angles, that reach just past where people went."""
    ranges_m = [
        np.linalg.norm(placement.to_radar(each.motion.poses.points_m[::5]), axis=-1).ravel() for each in sources
    ]
    bins = np.searchsorted(radar.range_m, np.nanpercentile(np.concatenate(ranges_m), 99.9) + _MARGIN_M)
    last_m = radar.range_m[: -(-max(bins, 1) // _BINS_STEP) * _BINS_STEP][-1]
    reach_m = float(last_m + radar.range_step_m / 2)
    return Processing(
        clutter=clutter, angle_step_deg=4, angle_limit_deg=62, max_range_m=reach_m, bands_m_s=_BANDS_M_S, points=_POINTS
    )


def write_labelled(
    path: Path,
    sources: Sequence[Source],
    processor: Processor,
    placement: Placement,
    described: Contents,
    progress: Progress = unreported,
) -> dict[str, float]:
    """Returns each scene's share of frames with brisk motion in which the strongest moving echo lies on a label.

    `described` gets its takes, placement and sensing here, but keeps the levels of a sensing that it has.
    """
    period_s, agreement = processor.radar.frame_period_s, {}
    split_takes(
        [Take(each.name, each.subject, 0, 1) for each in sources], *described.held_out, period_s
    )  # Before the long work.
    streams = [iter(each.blocks) for each in sources]
    first = next(streams[0])
    streams[0] = chain([first], streams[0])
    if len(times_s := next(iter(first.values())).time_s) > 1 and np.median(np.diff(times_s)) > 1.2 * period_s:
        period_s = float(np.median(np.diff(times_s)))  # Cubes that were kept only at the cameras' frames.
    floor_db = described.sensing.floor_db if described.sensing.radar else _floor_db(processor, first)
    sensing = Sensing(round(period_s, 4), radar_table(processor.radar), processor.processing, floor_db)
    people = max(each.motion.most_people for each in sources)
    with writing(path) as writer:
        for source, blocks in zip(sources, streams, strict=True):
            with writer.take(source.name, source.subject) as append:
                hits = []
                for rows, on_label in _labelled(source, blocks, processor, sensing, placement, people):
                    append(rows)
                    hits.append(on_label)
                    progress(len(writer), sum(each.expected_frames for each in sources))
            agreement[source.name] = _judged(source, hits)
        takes, rotation, position_m = tuple(writer.takes), placement.radar_from_world, placement.position_m
        contents = replace(
            described, sensing=sensing, takes=takes, radar_from_world=rotation.tolist(), position_m=position_m.tolist()
        )
        writer.finish(contents, processor.axes)
    return agreement


def _floor_db(processor: Processor, block: Mapping[str, Frames]) -> float:
    """Just under the noise, which most cells of a map hold once the still echoes are gone."""
    quiet = Processor(processor.radar, Processing(clutter=Clutter.MEAN, angle_step_deg=30))
    power = quiet(next(iter(block.values())).samples)["range_azimuth"]
    return round(float(10 * np.log10(np.median(power[power > 0]) if power.any() else 1.0)) - _FLOOR_DB, 1)


def _labelled(
    source: Source,
    blocks: Iterable[Mapping[str, Frames]],
    processor: Processor,
    sensing: Sensing,
    placement: Placement,
    people: int,
) -> Iterator[tuple[dict[str, np.ndarray], np.ndarray]]:
    """The rows of the frames that the cameras cover, and for those with brisk motion, whether echo and label agree."""
    begin_s, end_s = source.motion.times_s[[0, -1]]
    shift_s = source.offset_s + processor.radar.active_s / 2

    def covered() -> Iterator[Mapping[str, Frames]]:
        for block in blocks:
            times_s = next(iter(block.values())).time_s + shift_s
            if (inside := (times_s >= begin_s) & (times_s <= end_s)).any():
                yield block if inside.all() else {name: each[inside] for name, each in block.items()}

    def labelled(block: Mapping[str, Frames]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        rows = processor(block)
        moments = source.motion.at(times_s := rows["time_s"] + shift_s)
        labels_m = placement.to_radar(moments.points_m)
        on_label = _on_label(rows["points"][:, :_POINTS], labels_m, moments.velocity_m_s @ placement.radar_from_world.T)
        labels = {"labels_m": labels_m.astype("f4"), "sigma_m": moments.sigma_m.astype("f4"), "person": moments.person}
        for name, values in labels.items():
            more = [(0, 0), (0, people - values.shape[1])] + [(0, 0)] * (values.ndim - 2)
            labels[name] = np.pad(values, more, constant_values=-1 if name == "person" else np.nan)
        return sensing.stored(rows) | labels | {"time_s": times_s}, on_label

    return in_threads(labelled, covered())


def _on_label(points: np.ndarray, labels_m: np.ndarray, velocity_m_s: np.ndarray) -> np.ndarray:
    labels_m, velocity_m_s = (each.reshape(len(points), -1, 3) for each in (labels_m, velocity_m_s))
    range_m = np.linalg.norm(labels_m, axis=-1)
    brisk = (np.abs(np.vecdot(labels_m, velocity_m_s)) > _BRISK_M_S * range_m).sum(1) > 3
    strength = np.where(np.abs(points[..., 3]) > _BRISK_M_S / 2, points[..., 4], 0)
    echo = points[np.arange(len(points)), strength.argmax(1), None]
    echo_m = np.sqrt(np.nansum(echo[..., :3] ** 2, -1))
    aside_m = np.nan_to_num(labels_m[..., 0] - echo[..., 0])
    return (np.hypot(range_m - echo_m, aside_m) < _NEAR_M).any(1)[brisk & (strength.max(1) > _CLEAR_DB)]


def _judged(source: Source, hits: list[np.ndarray]) -> float:
    if not hits:
        raise InputError(f"{source.name}: its radar and cameras share no moment. Run `radar-pose align` again.")
    on_label = np.concatenate(hits)
    if len(on_label) < _FEWEST_JUDGED:
        return np.nan
    if on_label.mean() < _LEAST_AGREEMENT:
        raise InputError(
            f"{source.name}: its labels lie on the echoes in only {on_label.mean():.0%} of the frames, so the radar or "
            "the cameras have moved, or a clock is off. Run `radar-pose align` again, or move the scene away."
        )
    return float(on_label.mean())
