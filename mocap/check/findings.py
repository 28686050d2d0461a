"""What a check reports."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mocap.check import clock
from mocap.check.camera_check import CameraCheck
from mocap.check.moves import turn_deg
from mocap.check.proof import CALIBRATE_AGAIN, Rejection
from mocap.check.two_views import Turn
from mocap.model.corrections import Correction
from mocap.model.scene import Scene

_TURNS = ("", " turned a quarter clockwise", " upside down", " turned a quarter anticlockwise")


@dataclass(frozen=True)
class Finding:
    """A camera's fault. Of several, `cause` is the gravest, and `details` and `message` have them all.

    Residuals are median reprojection errors of poses triangulated from the other cameras, before and after the repair.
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
    """With all repairs made: the reprojection error, and the clock offset that remains, with its standard error."""

    camera: str
    residual_px: float
    offset_frames: float
    offset_sigma_frames: float
    timing_known: bool

    @classmethod
    def of(cls, check: CameraCheck) -> "CameraHealth":
        if not check.is_possible:
            return cls(check.name, np.nan, np.nan, np.nan, False)
        timeline = check.scene.timeline
        fps = timeline.rate(check.name)
        known = check.timing.sigma_s * timeline.fps <= clock.VAGUE_FRAMES
        offset = check.timing.offset_s * fps if known else np.nan
        sigma_frames = check.timing.sigma_s * fps if check.timing.sigma_s < clock.FURTHEST_S else np.inf
        return cls(check.name, check.residual_px(timeline.frames[0]), offset, sigma_frames, known)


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

    def __repr__(self) -> str:
        found = ", ".join(f"{each.camera} {each.cause}" for each in self.findings) or "no findings"
        return f"<Checkup of {self.scene.name!r}: {'the calibration does not fit' if self.misfit else found}>"


def describe(before: CameraCheck, after: CameraCheck) -> Finding | None:
    """How a camera's correction has changed, if it has."""
    faults = [fault for part in (_owner, _image, _pose, _time) if (fault := part(before, after))]
    if not faults:
        return None
    causes, sentences, facts = zip(*faults, strict=True)
    details = {key: value for each in facts for key, value in each.items()}
    if len(causes) > 1:
        details["also"] = causes[1:]
    first = int(facts[0]["frame"] if causes == ("moved",) else after.scene.timeline.frames[0])
    return Finding(
        after.name, causes[0], " ".join(sentences), before.residual_px(first), after.residual_px(first), details
    )


def suspicion(finding: Finding, rejection: Rejection, fps: float) -> Finding:
    """The finding, for a repair that was rejected."""
    rivals = {"rival_offsets_frames": [each * fps for each in rejection.rivals_s]} if rejection.rivals_s else {}
    message = f"Suspected, and not repaired: {finding.message[0].lower()}{finding.message[1:]} {rejection.reason}"
    return replace(finding, message=message, details=finding.details | rivals, repaired=False)


def unexplained(check: CameraCheck, cameras: int) -> Finding:
    remedy = "leave it out with --cameras" if cameras > 2 else "calibrate again, as one of the two may have moved"
    message = (
        "For much of the time it does not see the people whom the others see, and no single cause explains that. "
        f"Check that its file is of this recording, and its lens and zoom as calibrated; or {remedy}."
    )
    return Finding(
        check.name, "unexplained", message, check.residual_px(check.scene.timeline.frames[0]), np.nan, {}, False
    )


def turned_pair(turn: Turn, scene: Scene) -> Finding:
    before_px, after_px = (each * scene.rig[turn.camera].lens.focal_px for each in turn.errors_rad)
    other = next(name for name in scene.rig.names if name != turn.camera)
    is_later = turn.move.frame > scene.timeline.frames[scene.shared_instants[0]]
    when = f" by frame {turn.move.frame}" if is_later else ""
    effect_mm = float(f"{1000 * turn.effect_m * scene.subject_scale:.2g}")
    message = (
        f"Suspected, and not repaired: it or {other} has turned{when}. Their rays miss by {before_px:.1f} px, where "
        f"{after_px:.1f} px is possible, and people may be {effect_mm:g} mm off. "
        f"Two cameras cannot tell which of them moved. {CALIBRATE_AGAIN}"
    )
    return Finding(turn.camera, "moved", message, before_px, after_px, {"frame": turn.move.frame}, False)


_Fault = tuple[str, str, dict[str, Any]] | None  # A finding's cause, sentence and details.


def _owner(before: CameraCheck, after: CameraCheck) -> _Fault:
    if after.current.belongs_to == before.current.belongs_to:
        return None
    owner = after.current.belongs_to or after.name
    return "swapped", f"Its 2D poses were taken by camera {owner}.", {"belongs_to": owner}


def _image(before: CameraCheck, after: CameraCheck) -> _Fault:
    old, new = before.current, after.current
    if (old.image_size, old.quarter_turns) == (new.image_size, new.quarter_turns):
        return None
    calibrated_px = after.scene.rig[after.name].lens.size_px
    size_px = new.size_px(calibrated_px)
    sentence = f"Its images are {size_px[0]}x{size_px[1]}{_TURNS[new.quarter_turns]}; "
    sentence += f"it was calibrated at {calibrated_px[0]}x{calibrated_px[1]}."
    cause = "upside_down" if (new.quarter_turns - old.quarter_turns) % 4 == 2 else "image_size"
    return cause, sentence, {"image_size": size_px, "turn_deg": 90 * new.quarter_turns}


def _pose(before: CameraCheck, after: CameraCheck) -> _Fault:
    moves, sentences, start = [], [], after.scene.timeline.frames[0]
    for move in after.current.moves:
        if all(move.frame != old.frame for old in before.current.moves):
            old, new = (after.scene.rig_at(frame)[after.name] for frame in (move.frame - 1, move.frame))
            angle_deg = turn_deg(old, new)
            shift_mm = 1000 * float(np.linalg.norm(new.centre_m - old.centre_m))
            moves.append({"frame": move.frame, "angle_deg": angle_deg, "shift_mm": shift_mm})
            when = f"in frame {move.frame}" if move.frame > start else "before the recording, or was calibrated wrongly"
            shifted = f" and shifted by {shift_mm:.0f} mm" if shift_mm >= 1 else ""
            sentences.append(f"It turned by {angle_deg:.1f} degrees{shifted} {when}.")
    return ("moved", " ".join(sentences), moves[0] | {"moves": moves}) if moves else None


def _time(before: CameraCheck, after: CameraCheck) -> _Fault:
    timeline = after.scene.timeline
    fps, length_s = timeline.rate(after.name), np.ptp(timeline.times_s)
    offset_s, drift = after.current.offset_s - before.current.offset_s, after.current.drift - before.current.drift
    if max(abs(offset_s), abs(offset_s + drift * length_s)) < clock.LEAST_FRAMES / timeline.fps:
        return None
    offset, sigma = offset_s * fps, after.timing.sigma_s * fps
    later = "later" if offset > 0 else "earlier"
    error = f" +- {sigma:.2f}" if sigma < abs(offset) else ""
    sentence = f"It shows events {abs(offset):.2f}{error} frames {later} than the others"
    sentence += f" at the start, changing by {60 * drift * fps:+.2f} frames a minute." if drift else "."
    details = {
        "offset_frames": offset,
        "offset_sigma_frames": sigma,
        "drift_frames_per_minute": 60 * drift * fps,
        "drift_sigma_frames_per_minute": 60 * after.timing.drift_sigma * fps,
        "rival_offsets_frames": [],
    }
    return "time_offset", sentence, details
