"""When each camera took its frames."""

from collections.abc import Mapping

import numpy as np

from mocap.errors import InputError
from mocap.formats.video import VideoFacts
from mocap.model.detections import Detections
from mocap.model.timeline import Clock, Timeline

DEFAULT_FPS = 30.0
_JITTER = 0.25  # Of a frame period: stamps that stray further are not those of a steady camera.


def make_timeline(
    detections: Mapping[str, Detections],
    stamps: Mapping[str, Clock],
    rates: Mapping[str, float | None],
    videos: Mapping[str, VideoFacts],
    named_s: Mapping[str, np.ndarray | None],
) -> tuple[Timeline, list[str]]:
    """The timeline, and what was assumed.

    The times in images' names count first, then timestamps, then stated rates, then the videos.
    """
    frames = {name: each.frames for name, each in detections.items()}
    if named := named_clocks({name: named_s[name] for name, each in frames.items() if len(each)}):
        overruled = ", not by the timestamps" if stamps else ", whatever fps says" if any(rates.values()) else ""
        timeline = Timeline.by_any_camera(dict.fromkeys(frames, next(iter(named.values()))) | named)  # Some saw nobody.
        return timeline, [f"Frames are joined by the time in their images' names{overruled}."]
    if stamps:
        if unstamped := sorted(frames.keys() - stamps.keys()):
            raise InputError(
                f"{', '.join(stamps)} have timestamps and {', '.join(unstamped)} have none, so they share no clock. "
                f"Add videos/{unstamped[0]}.timestamps.csv, or remove the others to pair frames by number."
            )
        _require_times(frames, stamps, "timestamps", "Number the frames alike in both, and give each a time.")
        return Timeline.by_time(stamps), []

    known = {name: rates[name] or (videos[name].fps if name in videos else None) for name in frames}
    found = {rate for rate in known.values() if rate}
    if any(not 0 < rate < np.inf for rate in found):
        raise InputError("the frame rate must be above 0.")
    varying, notes = _video_times(frames, rates, videos)
    if len(found) <= 1 and not varying:
        if not found:
            notes.append(f"The frame rate is taken as {DEFAULT_FPS:g}. If it is not, set fps in scene.toml.")
        return Timeline.by_number(frames, found.pop() if found else DEFAULT_FPS), notes

    clocks = {}
    for name, rate in known.items():
        if not rate:
            raise InputError(f"the cameras differ in rate, and that of {name} is unknown. Add it to fps in scene.toml.")
        if name in varying:
            clocks[name] = Clock(np.arange(len(varying[name])), varying[name])
        else:
            numbers = frames[name] if len(frames[name]) > 1 else np.arange(2) + frames[name].sum()  # Two at least.
            clocks[name] = Clock(_filled(numbers), _filled(numbers) / rate)
    _require_times(frames, clocks, "video", "If the detector's images had dropped frames filled in, state the fps.")
    if varying:
        notes.append(f"The video of {', '.join(varying)} drops frames or varies in rate, so frames are joined by time.")
    if len(found) > 1:
        notes.append("The cameras' rates differ; their frames 0 are taken as simultaneous.")
    return Timeline.by_time(clocks, varying), notes


def _video_times(
    frames: Mapping[str, np.ndarray], rates: Mapping[str, float | None], videos: Mapping[str, VideoFacts]
) -> tuple[dict[str, np.ndarray], list[str]]:
    """The frames' times where they are uneven, and notes. A stated rate overrules all but dropped frames."""
    varying, notes = {}, []
    for name, video in videos.items():
        if video.times_s is None:
            continue
        periods = np.diff(video.times_s) * video.fps
        steps = periods.round().clip(min=1)
        if not (rate := rates[name]):
            varying[name] = video.times_s
        elif np.abs(periods - steps).max() > _JITTER or frames[name].max(initial=0) >= video.frames:
            notes.append(f"The video of {name} is uneven, but its frames are taken as {rate:g} a second, as stated.")
        elif steps.max() > 1:
            varying[name] = np.append(0, steps.cumsum()) / rate
    return varying, notes


def named_clocks(named_s: Mapping[str, np.ndarray | None]) -> dict[str, Clock]:
    """From the times in each camera's images' names; empty if all are numbered instead."""
    clocks = {name: Clock(np.arange(len(each)), each) for name, each in named_s.items() if each is not None}
    if clocks and (numbered := [name for name in named_s if name not in clocks]):
        raise InputError(
            f"the images of {', '.join(clocks)} are named by time, and {', '.join(numbered)} has numbered ones or "
            "just one, so they share no clock. Name them alike, or leave that camera out."
        )
    if len(clocks) > 1:
        _require_overlap(clocks, "Name all images by one clock, or number them.")
    return clocks


def with_stated_offsets(
    timeline: Timeline, offsets_s: Mapping[str, float], offsets_frames: Mapping[str, float]
) -> Timeline:
    """Cameras that the timeline lacks are passed over."""
    for name in timeline.clocks:
        offset_s = offsets_s.get(name, 0.0) + offsets_frames.get(name, 0.0) / timeline.rate(name)
        if offset_s:
            timeline = timeline.set_back(name, offset_s)
            if np.isnan(timeline.own_frames(name)).all():
                raise InputError(
                    f"an offset of {offset_s:g} s puts camera {name} outside the recording. "
                    "Give seconds as offset_s, and frames as offset_frames."
                )
    return timeline


def _filled(numbers: np.ndarray) -> np.ndarray:
    """With the frames that a detector left out because they were empty, unless they are far apart."""
    sparse = numbers[-1] - numbers[0] > 1000 * len(numbers)
    return numbers if sparse else np.arange(numbers[0], numbers[-1] + 1)


def _require_times(frames: Mapping[str, np.ndarray], clocks: Mapping[str, Clock], source: str, remedy: str) -> None:
    for name, clock in clocks.items():
        untimed = frames[name][~np.isin(frames[name], clock.frames)]
        if len(untimed):
            raise InputError(
                f"camera {name} has 2D poses in frame {untimed[0]}, which its {source} (frames {clock.frames[0]} to "
                f"{clock.frames[-1]}) lacks. {remedy}"
            )
    _require_overlap(clocks, "Give all timestamps on one clock.")


def _require_overlap(clocks: Mapping[str, Clock], remedy: str) -> None:
    for name, clock in clocks.items():
        others = [other.times_s for other in clocks.values() if other is not clock]
        if not any(times_s[0] <= clock.times_s[-1] and clock.times_s[0] <= times_s[-1] for times_s in others):
            raise InputError(
                f"camera {name} recorded from {clock.times_s[0]:.3f} to {clock.times_s[-1]:.3f} s, when no other did. "
                f"{remedy}"
            )
