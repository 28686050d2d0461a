"""When each camera took its frames."""

from collections.abc import Mapping

import numpy as np

from mocap.detections import Detections
from mocap.errors import InputError
from mocap.formats.video import VideoFacts
from mocap.timeline import Clock, Timeline

DEFAULT_FPS = 30.0


def make_timeline(
    detections: Mapping[str, Detections],
    stamps: Mapping[str, Clock],
    rates: Mapping[str, float | None],
    videos: Mapping[str, VideoFacts],
) -> tuple[Timeline, list[str]]:
    """The timeline, and what was assumed. Timestamps count first, then stated rates, then the videos."""
    frames = {name: each.frames for name, each in detections.items()}
    if stamps:
        if unstamped := sorted(frames.keys() - stamps.keys()):
            raise InputError(
                f"{', '.join(stamps)} have timestamps and {', '.join(unstamped)} have none, so they share no clock. "
                f"Add videos/{unstamped[0]}.timestamps.csv, or remove the others to pair frames by number."
            )
        return _by_time(frames, stamps, "timestamps"), []

    known = {name: rates[name] or (videos[name].fps if name in videos else None) for name in frames}
    varying = {name: video.times_s for name, video in videos.items() if not rates[name] and video.times_s is not None}
    found = {rate for rate in known.values() if rate}
    if any(not 0 < rate < np.inf for rate in found):
        raise InputError("the frame rate must be above 0.")
    if len(found) <= 1 and not varying:
        notes = [] if found else [f"The frame rate is taken as {DEFAULT_FPS:g}. If it is not, set fps in scene.toml."]
        return Timeline.by_number(frames, found.pop() if found else DEFAULT_FPS), notes

    clocks = {}
    for name, rate in known.items():
        if not rate:
            raise InputError(f"the cameras differ in rate, and that of {name} is unknown. Add it to fps in scene.toml.")
        if name in varying:
            clocks[name] = Clock(np.arange(len(varying[name])), varying[name])
        else:
            numbers = frames[name] if len(frames[name]) > 1 else np.arange(2) + frames[name].sum()
            clocks[name] = Clock(_filled(numbers), _filled(numbers) / rate)
    return _by_time(frames, clocks, "video"), ["The cameras' rates differ; their frames 0 are taken as simultaneous."]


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


def _by_time(frames: Mapping[str, np.ndarray], clocks: Mapping[str, Clock], source: str) -> Timeline:
    for name, clock in clocks.items():
        untimed = frames[name][~np.isin(frames[name], clock.frames)]
        if len(untimed):
            raise InputError(
                f"camera {name} has 2D poses in frame {untimed[0]}, which its {source} (frames {clock.frames[0]} to "
                f"{clock.frames[-1]}) lacks. Number the frames alike in both, and give each a time."
            )
        others = [other.times_s for other in clocks.values() if other is not clock]
        if not any(times_s[0] <= clock.times_s[-1] and clock.times_s[0] <= times_s[-1] for times_s in others):
            raise InputError(
                f"camera {name} recorded from {clock.times_s[0]:.3f} to {clock.times_s[-1]:.3f} s, when no other did. "
                "Give all timestamps on one clock."
            )
    return Timeline.by_time(clocks)
