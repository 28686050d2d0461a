"""The one test that every repair must pass before it is used.

A repair passes if it contradicts no stated fact, clearly helps, brings its camera to the level of the sound ones, is
determined by the recording, and beats every rival explanation. A pose must also help on frames that it was not fitted
to, and rest on a majority of sound cameras, which keep the world's scale.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

import numpy as np

from mocap.calib.people.matching import MATCHED, Reference, Sample
from mocap.calib.people.placing import adjusted, turned_on_the_spot
from mocap.check import clock
from mocap.check.camera_check import CameraCheck
from mocap.check.file_faults import contradicts_size
from mocap.check.joint_fit import JointFit, judged_instants
from mocap.check.symmetry import symmetric_assignments
from mocap.check.two_views import best_turn
from mocap.model.camera import Camera, Rig
from mocap.model.corrections import Correction, Move, corrected
from mocap.model.scene import Scene
from mocap.util.arrays import median

_RESIDUAL_RATIO = 1.6  # A repaired camera's residual may be so many times the sound ones',
_RESIDUAL_MARGIN_M = 0.004  # and this much more.
_POOR_M = 0.035  # No sound camera's residual is larger, with any detector that is of use.
_DECISIVE = 0.5  # With no third camera, other pixels must at least double the fit.
_VAGUEST_FRAMES = 0.5  # The standard error of an offset that is determined,
_VAGUEST_SHARE = 0.1  # or of a long one, as a share of it.
_MOST_RIVALS = 4  # Other lags that an offset must beat.
_FAR_SHARE = 0.15  # Of the recording: an offset that leaves this much of a camera's frames unjudged.
_HELD_OUT = 0.6  # The share of a pose's gain that it must keep on the half of the frames that it was not fitted to.
_SAME_PLACE = 0.35  # Poses from the two halves must be within this share of the shift,
_SAME_PLACE_M = 0.1  # or this far apart.
_SHIFTED_M = 0.05  # A camera that has left its place by less counts as turned.
_ZOOMS = (1 / 1.1, 1.1)  # The first that are tried. Digital stabilisation crops about a tenth.
_ZOOM_STEPS = (1.05, 1.025)  # The best is then refined by these factors.
_STRETCHES = 4  # An offset must hold in each of so many parts of the recording,
_STEADY_FRAMES = 1.0  # to this much,
_STEADY_SIGMAS = 4.0  # or this many standard errors.

_RECORD_MORE = "Record somebody who walks all over the room, or calibrate again."
_RENAME = "Look at the videos, and name each file after its camera."
CALIBRATE_AGAIN = "Calibrate again: `mocap calibrate --people SCENE --height 1.75m` does that from the tallest person."


class FaultKind(Enum):
    """The parts of a correction, and the fields of each."""

    FILE = ("belongs_to", "image_size", "quarter_turns")
    POSE = ("moves",)
    TIME = ("offset_s", "drift")

    def copied(self, into: Correction, source: Correction) -> Correction:
        return replace(into, **{name: getattr(source, name) for name in self.value})

    def differs(self, one: Correction, other: Correction) -> bool:
        return any(getattr(one, name) != getattr(other, name) for name in self.value)


@dataclass(frozen=True)
class Rejection:
    """Why a repair fails, and what to record or give. No `reason` means that nothing was wrong to repair.

    rivals_s: other offsets that fit as well.
    alternative: all corrections under a rival explanation that is clearly better.
    is_fatal: no result can be trusted until the user has settled this.
    """

    reason: str = ""
    rivals_s: tuple[float, ...] = ()
    alternative: dict[str, Correction] | None = None
    is_fatal: bool = False


@dataclass(frozen=True, eq=False)
class RepairTest:
    """The test of one part of one camera's correction in `current`, which `known` lacks.

    sound: the cameras that agree, and were not moved.
    check_camera: compares a camera, under some corrections, with poses triangulated from the others.
    """

    base: Scene
    known: dict[str, Correction]
    current: dict[str, Correction]
    name: str
    fault: FaultKind
    sound: list[str]
    check_camera: Callable[[str, dict[str, Correction]], CameraCheck]

    def rejection(self) -> Rejection | None:
        if not self.fit.beats(self.unrepaired, self._names):
            return Rejection()
        if self.fault is FaultKind.FILE:
            return next(self._file_rejections(), None)
        return next(self._pose_rejections() if self.fault is FaultKind.POSE else self._time_rejections(), None)

    @cached_property
    def fit(self) -> JointFit:
        return self._fit(self.current)

    @cached_property
    def unrepaired(self) -> JointFit:
        return self._fit(self.without)

    @cached_property
    def without(self) -> dict[str, Correction]:
        """The corrections less this repair. A pose is fitted to one file's pixels, and is undone with them."""
        without = self._undone(self.current, self.fault, [self.name])
        return self._undone(without, FaultKind.POSE, [self.name]) if self.fault is FaultKind.FILE else without

    def _undone(self, corrections: dict[str, Correction], kind: FaultKind, names: list[str]) -> dict[str, Correction]:
        return corrections | {name: kind.copied(corrections[name], self.known[name]) for name in names}

    @cached_property
    def _names(self) -> list[str]:
        return list(self.base.rig.names)

    @cached_property
    def _sound_others(self) -> list[str]:
        return [name for name in self.sound if name != self.name]

    @cached_property
    def _instants(self) -> np.ndarray:
        """Those that the repair changes."""
        changed = np.ones(len(self.base), bool)
        if self.fault is FaultKind.POSE:
            scenes = [corrected(self.base, each) for each in (self.current, self.without)]
            new, old = (
                np.array([rig[self.name].rotation for rig in each.rigs])[each.rig_numbers(each.timeline.frames)]
                for each in scenes
            )
            changed = ~np.isclose(new, old).all((1, 2))
        return judged_instants(np.flatnonzero(changed)) if changed.any() else np.arange(1)

    def _fit(self, corrections: dict[str, Correction]) -> JointFit:
        return JointFit.of(corrected(self.base, corrections), self._instants)

    @cached_property
    def _residual_limit_m(self) -> float:
        """The largest residual that passes for a sound camera's."""
        usual_m = median(np.array([self.fit.residual_m(name) for name in self._sound_others]))
        return float(np.fmin(_RESIDUAL_RATIO * usual_m + _RESIDUAL_MARGIN_M, _POOR_M))

    def _residual_too_large(self) -> Iterator[Rejection]:
        if not self.fit.residual_m(self.name) < self._residual_limit_m:
            yield Rejection(
                "That would leave it worse than a sound camera, so something else is wrong too. Check its lens and "
                "zoom, state a crop in scene.toml, or calibrate again."
            )

    def _turn_of_a_pair(self) -> Iterator[Rejection]:
        """With one camera to go by, the rival explanation that either of the two has turned."""
        pair = corrected(self.base, self.without).select([self.name, *self._sound_others])
        if len(self._sound_others) == 1 and (turn := best_turn(pair, self._instants)):
            fit = self._fit(self.without | {turn.camera: replace(self.without[turn.camera], moves=(turn.move,))})
            if not self.fit.beats(fit, self._names, narrowly=True):
                beaten = len(self._names) == 2 and fit.beats(self.fit, self._names)  # The turn is then reported.
                yield Rejection("" if beaten else f"A turn of a camera explains that as well. {CALIBRATE_AGAIN}")

    def _other_assignments(self) -> Iterator[Rejection]:
        """Of two explanations that fit alike, the likelier has no move, and then fewer files in the wrong place."""

        def unlikeliness(corrections: dict[str, Correction]) -> tuple[bool, int]:
            pairs = [(each, self.known[name]) for name, each in corrections.items()]
            moved = any(each.moves and FaultKind.POSE.differs(each, known) for each, known in pairs)
            return moved, sum(each.belongs_to != known.belongs_to for each, known in pairs)

        for rival in symmetric_assignments(self.base, self.current):
            fit = self._fit(rival)
            if self.fit.beats(fit, self._names, narrowly=True):
                continue
            ours, theirs = (", ".join(name for name in each if each[name].belongs_to) for each in (self.current, rival))
            reason = (
                f"The rig is symmetric, so the people cannot tell whether the files of {theirs or 'no camera'} are "
                f"exchanged, or those of {ours or 'no camera'}. {_RENAME}"
            )
            if unlikeliness(rival) < unlikeliness(self.current) or fit.beats(self.fit, self._names):
                yield Rejection(reason, alternative=rival)
            elif unlikeliness(rival) == unlikeliness(self.current):
                yield Rejection(reason, is_fatal=True)

    def _zooms(self) -> Iterator[Rejection]:
        """The rival explanations that this camera, the others or all were zoomed, as by digital stabilisation."""
        for names in ([self.name], self._sound_others, self._names):
            fits = {zoom: self._zoomed(names, zoom) for zoom in _ZOOMS}
            best = max(fits, key=lambda zoom: fits[zoom].mean(self._names))
            for step in _ZOOM_STEPS:
                fits |= {zoom: self._zoomed(names, zoom) for zoom in (best / step, best * step)}
                best = max(fits, key=lambda zoom: fits[zoom].mean(self._names))
            if not self.fit.beats(fits[best], self._names, narrowly=True):
                yield Rejection(
                    f"A zoom of {', '.join(names)} by about {best:.2f} explains that as well. If so, state the crop in "
                    "scene.toml, or calibrate the lenses as they are used."
                )

    def _zoomed(self, names: list[str], zoom: float) -> JointFit:
        """With longer focal lengths, and with none of the poses that might make up for those."""
        lenses = {name: self.base.rig[name].lens for name in names}
        zoomed = {name: replace(lens, matrix=lens.matrix * [zoom, zoom, 1]) for name, lens in lenses.items()}
        rig = Rig(tuple(replace(each, lens=zoomed.get(each.name, each.lens)) for each in self.base.rig))
        unmoved = self._undone(self.current, FaultKind.POSE, [self.name, *names])
        return JointFit.of(corrected(replace(self.base, rig=rig), unmoved), self._instants)

    def _file_rejections(self) -> Iterator[Rejection]:
        if contradicts_size(self.current[self.name], self.base, self.name):
            width, height = self.base.stated_sizes_px[self.name]
            yield Rejection(f"But its images are known to be {width}x{height}. Check its lens and zoom.")
        if (owner := self.current[self.name].belongs_to) != self.known[self.name].belongs_to:
            if any((each.belongs_to or name) == owner for name, each in self.current.items() if name != self.name):
                yield Rejection(f"But {owner} would then have two files. {_RENAME}")
            yield from self._other_assignments()
        yield from self._turn_of_a_pair()
        if len(self._sound_others) < 2:
            before = self._fit(self._undone(self.current, FaultKind.FILE, self._names))
            own = self.current[self.name]
            # Among all sizes at all turns, one fits a single partner by chance.
            is_far_fetched = own.quarter_turns and own.image_size and self.name not in self.base.stated_sizes_px
            is_close = before.mean(self._names) > _DECISIVE * self.fit.mean(self._names)
            if not self._sound_others or is_far_fetched or is_close:
                yield Rejection(
                    "Two cameras cannot tell that from a poor calibration. If it is so, state image_size in "
                    f"scene.toml or rename the files. {CALIBRATE_AGAIN.replace('Calibrate', 'Else calibrate')}"
                )
        elif self.unrepaired.mean([self.name]) > MATCHED:
            fit, rival = self._rival_pose(self.name, turned_on_the_spot)
            if not self.fit.beats(fit, self._names):  # A small turn is far commoner than an odd size.
                yield Rejection(f"A turn explains that as well. {_RECORD_MORE}", alternative=rival)
        yield from self._residual_too_large()

    def _time_rejections(self) -> Iterator[Rejection]:
        own, fps = self.current[self.name], self.base.timeline.fps
        state_it = "State its offset in scene.toml, or record a jump in view of all cameras."
        if self.name in self.base.stated_clocks:
            yield Rejection("But scene.toml states its offset. Correct that entry, or remove it.")
        if len(self._names) == 2 and self.base.stated_clocks:
            yield Rejection("But scene.toml states the other camera's offset. Correct that entry, or remove it.")
        yield from self._turn_of_a_pair()
        check = self.check_camera(self.name, self.current)
        rivals = {lag_s: self._at_lag(lag_s) for lag_s in self._other_lags_s(check)}
        added_s = own.offset_s - self.known[self.name].offset_s
        tied_s = [lag_s for lag_s, (fit, _) in rivals.items() if not self.fit.beats(fit, [self.name], narrowly=True)]
        if rivals_s := tuple(sorted(added_s + each for each in tied_s)):
            listed = ", ".join(f"{each * self.base.timeline.rate(self.name):+.0f}" for each in rivals_s)
            reason = f"The motion repeats itself, and {listed} frames fit as well. {state_it}"
            fit, alternative = max(rivals.values(), key=lambda each: each[0].mean(self._names))
            is_better = fit.beats(self.fit, [self.name], narrowly=True)
            yield Rejection(reason, rivals_s, alternative if is_better else None)
        if not check.timing.sigma_s < max(_VAGUEST_FRAMES / fps, _VAGUEST_SHARE * abs(own.offset_s)):
            yield Rejection(f"The motion does not tell the offset well enough. {state_it}")
        if not self._is_steady(check):
            yield Rejection(
                "But its offset changes within the recording, as when frames are dropped. Give its frames' "
                "timestamps, or leave it out with --cameras."
            )
        residual_m, others = self.fit.residual_m, self._sound_others
        if len(others) == 2 and max(map(residual_m, others)) > max(_POOR_M, 2 * residual_m(self.name)):
            yield Rejection(f"But {' and '.join(others)} disagree too, so nothing confirms it. {state_it}")
        # Shifted far enough, the frames after a bump fall off the recording's end.
        far = abs(added_s) > _FAR_SHARE * np.ptp(self.base.timeline.times_s)
        if far and len(others) > 1 and (moved := self.check_camera(self.name, self.without).pose_proposal()):
            alternative = self.without | {self.name: moved.correction}
            if not self.fit.beats(self._fit(alternative), self._names):
                yield Rejection(f"A move explains that as well. {state_it}", alternative=alternative)
        if len(others) < 2 or residual_m(self.name) > self.unrepaired.residual_m(self.name) * _DECISIVE:
            yield from self._residual_too_large()

    def _is_steady(self, check: CameraCheck) -> bool:
        period_s = 1 / self.base.timeline.fps
        for rows in np.array_split(np.arange(len(check.sample)), _STRETCHES):
            remaining = clock.refine(check.rays[rows], check.reference, clock.Timing()) if len(rows) else clock.Timing()
            if abs(remaining.offset_s) > max(_STEADY_FRAMES * period_s, _STEADY_SIGMAS * remaining.sigma_s):
                return False
        return True

    def _other_lags_s(self, check: CameraCheck) -> list[float]:
        """Beside the repair's own, the lags at which its rays meet the other cameras' rays or people."""
        reference = check.reference if self.name not in check.reference.scene.rig.names else check.partner_rays
        own_s = self.current[self.name].offset_s
        furthest_s = max(abs(own_s), np.ptp(self.base.timeline.times_s) / 2)  # Beyond it, too little would overlap.
        peaks_s = [each for each in clock.peaks_s(check.rays, reference) if abs(each) > 2 * clock.COARSE_S]
        return [each for each in peaks_s if abs(own_s + each) <= furthest_s][:_MOST_RIVALS]

    def _at_lag(self, lag_s: float) -> tuple[JointFit, dict[str, Correction]]:
        """The best fit, to a third of a frame, with the camera about this much later still."""
        own, third_s = self.current[self.name], 1 / (3 * self.base.timeline.fps)
        offsets_s = [own.offset_s + lag_s + by_s for by_s in (-third_s, 0, third_s)]
        rivals = [self.current | {self.name: replace(own, offset_s=each)} for each in offsets_s]
        return max(((self._fit(each), each) for each in rivals), key=lambda each: each[0].mean(self._names))

    def _pose_rejections(self) -> Iterator[Rejection]:
        if len(self._names) == 2:
            yield Rejection(f"Two cameras cannot tell which of them moved. {CALIBRATE_AGAIN}")
        if not self.fit.beats(self.unrepaired, [self.name], narrowly=True):
            yield Rejection()  # It only makes up for another camera's fault.
        # Two cameras place people with their detector's bias, which a sound third one can be moved to follow.
        if len(self._sound_others) == 2 and max(map(self.unrepaired.residual_m, self._names)) < self._residual_limit_m:
            yield Rejection()
        yield from self._other_assignments()
        if 2 * len(self._sound_others) <= len(self._names):
            yield Rejection(f"Too few cameras are sound to prove that. {CALIBRATE_AGAIN}")
        yield from self._residual_too_large()
        if not self._holds_on_other_frames():
            yield Rejection(f"The recording does not determine its pose. {_RECORD_MORE}")
        if len(self._sound_others) == 2 and self._new_places > 1:
            yield Rejection(f"So many moves more likely make up for a fault of the other two. {CALIBRATE_AGAIN}")
        yield from self._zooms()
        # Two cameras agree with each other however they turn within the plane of both and the people.
        if len(self._sound_others) == 2:
            for other in self._sound_others:
                fit, rival = self._rival_pose(other, adjusted)
                if not self.fit.beats(fit, self._names):
                    reason = f"A move of {other} explains that as well. {_RECORD_MORE}"
                    yield Rejection(reason, alternative=rival if fit.beats(self.fit, self._names) else None)

    @property
    def _new_places(self) -> int:
        """How many places the repair gives the camera, beside its calibrated one."""
        places_m = [self.current[self.name].camera(self.base, self.name).centre_m]
        for move in self.current[self.name].moves:
            centre_m = -move.rotation.T @ move.translation_m
            if np.linalg.norm(np.subtract(places_m, centre_m), axis=1).min() > _SHIFTED_M * self.base.subject_scale:
                places_m.append(centre_m)
        return len(places_m) - 1

    def _rival_pose(
        self, name: str, fit: Callable[[Camera, Sample, Reference], Camera]
    ) -> tuple[JointFit, dict[str, Correction]]:
        """The rival explanation that this camera had the pose that `fit` finds, from the repair's first frame on."""
        check, first = self.check_camera(name, self.without), int(self.base.timeline.frames[self._instants[0]])
        sample = check.sample[check.sample.frames >= first]
        camera = fit(check.scene.rig_at(first)[name], sample, check.reference)
        moves = (*(move for move in check.current.moves if move.frame < first), Move.of(first, camera))
        rival = self.without | {name: replace(check.current, moves=moves)}
        return self._fit(rival), rival

    def _holds_on_other_frames(self) -> bool:
        """Two-fold cross-validation of each new pose, on the earlier and the later half of its frames."""
        check, old_scene = self.check_camera(self.name, self.current), corrected(self.base, self.without)
        people = check.reference
        for move, sample in check.samples_by_move():
            new, old = check.scene.rig_at(move.frame)[self.name], old_scene.rig_at(move.frame)[self.name]
            if np.allclose(new.rotation, old.rotation):
                continue
            halves = sample[: len(sample) // 2], sample[len(sample) // 2 :]
            shift_m = np.linalg.norm(new.centre_m - old.centre_m)
            if not len(halves[0]):
                return False
            fitted = [adjusted(new, half, people) for half in halves]
            for camera, half in zip(fitted, halves[::-1], strict=True):
                before, held_out, whole = (people.agreement(half.rays(each)) for each in (old, camera, new))
                if not held_out - before > _HELD_OUT * (whole - before) > 0:
                    return False
            apart_m = np.linalg.norm(fitted[0].centre_m - fitted[1].centre_m)
            if shift_m > 1e-6 and apart_m > max(_SAME_PLACE * shift_m, _SAME_PLACE_M * self.base.subject_scale):
                return False
        return True
