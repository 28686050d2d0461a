"""What a check reports."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mocap.check import clock
from mocap.check.examine import Examination
from mocap.check.moves import turn_deg
from mocap.check.proof import CALIBRATE_AGAIN, Objection
from mocap.check.two_views import Turn
from mocap.corrections import Correction
from mocap.recording import Scene

_TURNS = ("", " turned a quarter clockwise", " upside down", " turned a quarter anticlockwise")


@dataclass(frozen=True)
class Finding:
    """A camera's fault. Of several, `cause` is the gravest, and `details` and `message` have them all.

    Residuals are median misses of the people whom the other cameras see, before and after the repair.
    One that is not `repaired` is a suspicion: nothing is changed, and the message says what to record or give.
    """

    camera: str
    cause: str
    message: str
    residual_before_px: float
    residual_after_px: float
    details: dict[str, Any] = field(default_factory=dict)
    repaired: bool = True


@dataclass(frozen=True)
class CameraHealth:
    """With all repairs made. The offset is what is left of one, and its error bar."""

    camera: str
    residual_px: float
    offset_frames: float
    offset_sigma_frames: float
    timing_known: bool

    @classmethod
    def of(cls, seen: Examination) -> "CameraHealth":
        if not seen.is_possible:
            return cls(seen.name, np.nan, np.nan, np.nan, False)
        fps, timeline = seen.scene.timeline.rate(seen.name), seen.scene.timeline
        known = seen.timing.sigma_s * timeline.fps <= clock.VAGUE_FRAMES
        offset = seen.timing.offset_s * fps if known else np.nan
        sigma_frames = seen.timing.sigma_s * fps if seen.timing.sigma_s < clock.FURTHEST_S else np.inf
        return cls(seen.name, seen.residual_px(timeline.frames[0]), offset, sigma_frames, known)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """`misfit` says why the calibration does not fit the recording, if no sound majority of cameras exists."""

    findings: list[Finding]
    cameras: list[CameraHealth]
    notes: list[str]
    misfit: str | None

    @property
    def warnings(self) -> list[str]:
        """What stays wrong, with the repairs made."""
        return [f"Camera {each.camera}: {each.message}" for each in self.findings if not each.repaired]

    @property
    def has_repairs(self) -> bool:
        return any(each.repaired for each in self.findings)


@dataclass(frozen=True, eq=False)
class Checkup(Diagnosis):
    """`corrections` are the known ones with the repairs, and `scene` has them applied."""

    corrections: dict[str, Correction]
    scene: Scene


def describe(before: Examination, after: Examination) -> Finding | None:
    """How a camera's correction has changed, if it has."""
    faults = [
        each
        for each in (_owner(before, after), _image(before, after), _pose(before, after), _time(before, after))
        if each
    ]
    if not faults:
        return None
    causes, sentences, facts = zip(*faults, strict=True)
    details = {key: value for each in facts for key, value in each.items()} | (
        {"also": causes[1:]} if causes[1:] else {}
    )
    first = int(facts[0]["frame"] if causes == ("moved",) else after.scene.timeline.frames[0])
    return Finding(
        after.name, causes[0], " ".join(sentences), before.residual_px(first), after.residual_px(first), details
    )


def suspicion(finding: Finding, objection: Objection, fps: float) -> Finding:
    """A finding whose repair did not stand."""
    rivals = {"rival_offsets_frames": [each * fps for each in objection.rivals_s]} if objection.rivals_s else {}
    message = f"Suspected, and not repaired: {finding.message[0].lower()}{finding.message[1:]} {objection.reason}"
    return replace(finding, message=message, details=finding.details | rivals, repaired=False)


def unexplained(seen: Examination, cameras: int) -> Finding:
    remedy = "leave it out with --cameras" if cameras > 2 else "calibrate again, as one of the two may have moved"
    message = (
        "For much of the time it does not see the people whom the others see, and no single cause explains that. "
        f"Check that its file is of this recording, and its lens and zoom as calibrated; or {remedy}."
    )
    return Finding(
        seen.name, "unexplained", message, seen.residual_px(seen.scene.timeline.frames[0]), np.nan, {}, False
    )


def turned_pair(turn: Turn, scene: Scene) -> Finding:
    before_px, after_px = (each * scene.rig[turn.camera].lens.focal_px for each in turn.misses_rad)
    other = next(name for name in scene.rig.names if name != turn.camera)
    when = f" by frame {turn.move.frame}" * int(turn.move.frame > scene.timeline.frames[scene.shared_instants[0]])
    effect_mm = float(f"{1000 * turn.effect_m * scene.subject_scale:.2g}")
    message = (
        f"Suspected, and not repaired: it or {other} has turned{when}. Their rays miss by {before_px:.1f} px, where "
        f"{after_px:.1f} px is possible, and people may be {effect_mm:g} mm off. "
        f"Two cameras cannot tell which of them moved. {CALIBRATE_AGAIN}"
    )
    return Finding(turn.camera, "moved", message, before_px, after_px, {"frame": turn.move.frame}, False)


_Fault = tuple[str, str, dict[str, Any]] | None


def _owner(before: Examination, after: Examination) -> _Fault:
    if after.now.belongs_to == before.now.belongs_to:
        return None
    owner = after.now.belongs_to or after.name
    return "swapped", f"Its 2D poses were taken by camera {owner}.", {"belongs_to": owner}


def _image(before: Examination, after: Examination) -> _Fault:
    old, new = before.now, after.now
    if (old.image_size, old.quarter_turns) == (new.image_size, new.quarter_turns):
        return None
    calibrated_px = after.scene.rig[after.name].lens.size_px
    size_px = new.size_px(calibrated_px)
    sentence = f"Its images are {size_px[0]}x{size_px[1]}{_TURNS[new.quarter_turns]}; "
    sentence += f"it was calibrated at {calibrated_px[0]}x{calibrated_px[1]}."
    cause = "upside_down" if (new.quarter_turns - old.quarter_turns) % 4 == 2 else "image_size"
    return cause, sentence, {"image_size": size_px, "turn_deg": 90 * new.quarter_turns}


def _pose(before: Examination, after: Examination) -> _Fault:
    moves, sentences, start = [], [], after.scene.timeline.frames[0]
    for move in after.now.moves:
        if all(move.frame != old.frame for old in before.now.moves):
            old, new = (after.scene.rig_at(frame)[after.name] for frame in (move.frame - 1, move.frame))
            angle_deg = turn_deg(old, new)
            shift_mm = 1000 * float(np.linalg.norm(new.centre_m - old.centre_m))
            moves.append({"frame": move.frame, "angle_deg": angle_deg, "shift_mm": shift_mm})
            when = f"in frame {move.frame}" if move.frame > start else "before the recording, or was calibrated wrongly"
            sentences.append(
                f"It turned by {angle_deg:.1f} degrees{f' and shifted by {shift_mm:.0f} mm' * (shift_mm >= 1)} {when}."
            )
    return ("moved", " ".join(sentences), moves[0] | {"moves": moves}) if moves else None


def _time(before: Examination, after: Examination) -> _Fault:
    timeline = after.scene.timeline
    fps, length_s = timeline.rate(after.name), np.ptp(timeline.times_s)
    offset_s, drift = after.now.offset_s - before.now.offset_s, after.now.drift - before.now.drift
    if max(abs(offset_s), abs(offset_s + drift * length_s)) < clock.LEAST_FRAMES / timeline.fps:
        return None
    offset, sigma = offset_s * fps, after.timing.sigma_s * fps
    later = "later" if offset > 0 else "earlier"
    error = f" +- {sigma:.2f}" if sigma < abs(offset) else ""
    sentence = f"It shows events {abs(offset):.2f}{error} frames {later} than the others"
    sentence += f" at the start, changing by {60 * drift * fps:+.2f} frames a minute." if drift else "."
    return (
        "time_offset",
        sentence,
        {
            "offset_frames": offset,
            "offset_sigma_frames": sigma,
            "drift_frames_per_minute": 60 * drift * fps,
            "drift_sigma_frames_per_minute": 60 * after.timing.drift_sigma * fps,
            "rival_offsets_frames": [],
        },
    )
