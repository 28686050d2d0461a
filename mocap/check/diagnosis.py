"""A whole scene: repair the camera that is most at fault, and look again, since one fault shows in all the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import numpy as np

from mocap.calib.people.matching import MATCHED, Reference
from mocap.check import clock
from mocap.check.examine import Examination
from mocap.check.findings import CameraHealth, Checkup, Finding, describe, suspicion, turned_pair, unexplained
from mocap.check.joint_fit import JointFit, judged_instants
from mocap.check.mixups import owner_at
from mocap.check.proof import CALIBRATE_AGAIN, Fault, Objection, Trial
from mocap.check.start import first_cameras, synchronised
from mocap.check.two_views import evident_turn
from mocap.corrections import Correction, Corrections, corrected
from mocap.errors import InputError, located
from mocap.recording import Scene

_FOLDS = 6  # Of more cameras than this, several are left out at once.
_LONG_FRAMES = 1000  # So many make up for the noise of people who are triangulated frame by frame, which is quicker.
_POLISHES = 3
_AGREES = 0.2  # A camera with less agreement sees other people than the rest.
_FAR_OFF = 0.35  # The agreement at a residual of 80 mm.
_LEAST_SHOWN = 0.03
_USABLE = 0.5  # The mean closeness at a residual of 60 mm, or with half of the people matched.
_MISFIT = "This calibration does not fit the recording"


def check_scene(
    scene: Scene, corrections: Corrections | None = None, tick: Callable[[], None] = lambda: None
) -> Checkup:
    """What is wrong with a scene that has no corrections applied, beyond the `corrections` that are known.

    `tick` is called as each camera is examined.
    """
    with located(scene.name):
        scene.check_limits()
        known = {name: (corrections or {}).get(name, Correction()) for name in scene.rig.names}
        timed = synchronised(scene, known)
        best = _Diagnosis(scene, known, timed, tick, doubting=False)
        # Offsets can be chance fits to cameras that are wrong in space, and the few that were trusted can be at fault.
        for doubting in [False] * (timed != known) + [True] * (len(scene.rig) > 2):
            if best.refusal:
                break
            if 2 * best.unsolved >= len(scene.rig) if doubting else best.unsolved:
                other = _Diagnosis(scene, known, known, tick, doubting)
                best = other if other.refusal or other.rank < best.rank else best
        return best.checkup()


@dataclass(frozen=True)
class _Verdict:
    """What is told of a camera, without the people that it was held against."""

    health: CameraHealth
    possible: bool
    findings: list[Finding]  # What was repaired, and what is suspected beyond that.
    is_far_off: bool  # It is at fault, is not repaired, and misses the other cameras' people by far.


class _Diagnosis:
    """A search for repairs that begins at `timed`, and their proof."""

    def __init__(
        self,
        base: Scene,
        known: dict[str, Correction],
        timed: dict[str, Correction],
        tick: Callable[[], None],
        doubting: bool,
    ) -> None:
        self.base, self.known, self.tick = base, known, tick
        self.trusted, repaired = first_cameras(base, timed, doubting)
        self.now = timed | repaired
        self.suspicions: dict[str, Finding] = {}
        self.refusal: str | None = None
        self.poor: list[str] = []  # The cameras that fit poorly once all is repaired.
        self.misplacing: set[str] = set()  # Those of them that are wrong in space.
        self.verdicts: dict[str, _Verdict] = {}  # They hold while no camera's correction changes.
        self.shown = 1.0  # The share of a delay that shows.
        if not self.trusted:
            raise InputError(
                "no two cameras see anybody at one time, so none can be checked. Record people in view of several."
            )
        self._search()
        if self._swap_instead_of_moving():
            self._search()
        self._prove()
        self._fit = JointFit.of(corrected(base, self.now), judged_instants(base.shared_instants))
        self.poor = [name for name in self.now if self._fit.mean([name]) < _USABLE]
        for name in self.poor:
            self.verdicts.pop(name, None)

    @property
    def unsolved(self) -> int:
        return len({*self.poor, *self.suspicions})

    @property
    def rank(self) -> tuple[int, float, int]:
        """Lower for the better account of the scene. Of two that repair alike, one that names more causes."""
        return len(self.poor), -round(self._fit.mean(list(self.now)), 2), -len(self.suspicions)

    def _sound(self) -> list[str]:
        """The cameras that agree where they were calibrated, or have nothing to say."""
        blind = [name for name, counts in zip(self.base.rig.names, self.base.counts, strict=True) if not counts.any()]
        return [name for name in [*self.trusted, *blind] if not Fault.POSE.differs(self.now[name], self.known[name])]

    def _search(self) -> None:
        for _ in range(3 * len(self.now) + 3):
            if not self._admit() and not self._repair_worst():
                break
        if len(self.trusted) == 2:
            self._time_the_second()
        if self._changed:
            self._polish()
        if self._changed or len(self.trusted) == 2:
            self.verdicts.clear()

    def _swap_instead_of_moving(self) -> bool:
        """A camera that was moved to where another one stands has that one's file. Returns whether any has."""
        rig = corrected(self.base, self.now).rigs[-1]
        owners = {name: owner_at(rig[name], self.base) for name in self.now if self.now[name].moves}
        swaps = {
            name: None if owner == name else owner
            for name, owner in owners.items()
            if owner and owner != (self.now[name].belongs_to or name)
        }
        for name in self.now if swaps else []:  # Every pose was fitted with those files in the wrong place.
            own = Fault.POSE.taken(self.now[name], self.known[name])
            self.now[name] = replace(own, belongs_to=swaps[name], moves=()) if name in swaps else own
        return bool(swaps)

    @property
    def _changed(self) -> bool:
        return any(self.now[name] is not self.known[name] for name in self.now)

    def _examinations(self, names: list[str], now: dict[str, Correction] | None = None) -> Iterator[Examination]:
        """Each against the trusted cameras, itself left out if two others remain."""
        now = now or self.now
        scene, trusted = corrected(self.base, now), sorted(self.trusted)
        folds = [trusted[first::_FOLDS] for first in range(min(_FOLDS, len(trusted)))] if len(trusted) > 2 else []
        fold_of = {name: fold for fold in folds for name in fold}
        for left_out in [*folds, []]:
            if examined := [name for name in names if fold_of.get(name, []) == left_out]:
                others = scene.select(name for name in trusted if name not in left_out)
                people = cache(
                    partial(Reference.of_tracked if len(others) > _LONG_FRAMES else Reference.of_people, others)
                )
                for name in examined:
                    self.tick()
                    yield Examination(self.base, scene, name, now[name], people, self.shown)

    def _admit(self) -> bool:
        """Trust the other cameras that agree, once repaired. Returns whether any was."""
        admitted = []
        for each in self._examinations([name for name in self.now if name not in self.trusted]):
            remedy = each.remedy() if each.is_possible else None
            if each.agreement + (remedy.gain if remedy else 0) > MATCHED:
                admitted.append(each.name)
                # A camera that nearly agrees may only show the symptoms of a trusted one.
                if remedy and remedy.gain > each.agreement:
                    self.now[each.name] = remedy.correction
        self.trusted += admitted
        return bool(admitted)

    def _repair_worst(self) -> bool:
        # Two cameras cannot tell which of them is wrong, so the first is taken to be right.
        names = self.trusted if len(self.trusted) > 2 else sorted(self.trusted)[1:]
        remedies, self.verdicts = {}, {}
        for each in self._examinations(names):
            if each.is_possible and (remedy := each.remedy()):
                remedies[each.name] = remedy
            elif not (remedies or self._changed):  # A sound scene is then not reconstructed all over again.
                self.verdicts[each.name] = self._verdict(each)
        if remedies:
            name = max(remedies, key=lambda name: remedies[name].gain)
            self.now[name] = remedies[name].correction
        return bool(remedies)

    def _time_the_second(self) -> None:
        """A reference of two cameras gives way to the one examined, so a delay shows only in part. Try how much."""
        name, period_s = max(self.trusted), 1 / self.base.timeline.fps
        start = self.now[name]

        def left(delay_s: float) -> clock.Timing:
            self.now[name] = replace(start, offset_s=start.offset_s + delay_s)
            seen = next(self._examinations([name]))
            return seen.timing if seen.is_possible else clock.Timing()

        delay_s, sigma_s = 0.0, np.inf
        for _ in range(_POLISHES):
            early, late = left(delay_s - period_s), left(delay_s + period_s)
            shown = (early.offset_s - late.offset_s) / (2 * period_s)
            if shown < _LEAST_SHOWN:
                sigma_s = np.inf
                break
            delay_s, sigma_s = delay_s + (early.offset_s + late.offset_s) / (2 * shown), late.sigma_s / shown
        self.shown = max(shown, 1e-9)
        self.now[name] = (
            replace(start, offset_s=start.offset_s + delay_s)
            if clock.Timing(delay_s, sigma_s).is_fault(1 / period_s)
            else start
        )

    def _polish(self) -> None:
        """The first repairs were measured against cameras that still had faults."""
        timed = any(each.changes_time for each in self.now.values())
        names = [name for name in self.trusted if timed or self.now[name].moves]
        share = timed * (1 - 1 / len(self.trusted)) * (len(self.trusted) > 2)
        for _ in range(_POLISHES if timed else 1):
            self.now |= {each.name: each.polished(share) for each in self._examinations(names) if each.is_possible}
        if timed:
            self._keep_time_by_most()

    def _keep_time_by_most(self) -> None:
        """The scene's clock is the one that most cameras share, or else the first camera's."""
        timeline, names = self.base.timeline, sorted(self.trusted)
        clocks = np.array([(self.now[name].offset_s, self.now[name].drift) for name in names])
        ends_s = clocks @ [[1, 1], [0, np.ptp(timeline.times_s)]]
        alike = np.abs(ends_s[:, None] - ends_s).max(-1) < clock.LEAST_FRAMES / timeline.fps
        # An offset is stated against the other cameras, so in a tie those keep the time.
        votes = [1 - 1 / (len(names) + 1) if name in self.base.stated_clocks else 1 for name in names]
        sharing = alike[(alike @ votes).argmax()]
        offset_s, drift = np.median(clocks[sharing], 0)
        for name, (own_s, own_drift), shares in zip(names, clocks - [offset_s, drift], sharing, strict=True):
            own_drift *= abs(own_drift) * np.ptp(timeline.times_s) > clock.LEAST_FRAMES / timeline.fps
            moves = tuple(
                replace(move, frame=move.frame + round(offset_s * timeline.fps) * int(move.frame > timeline.frames[0]))
                for move in self.now[name].moves
            )
            own = (0.0, 0.0) if shares else (float(own_s), float(own_drift))
            self.now[name] = replace(self.now[name], offset_s=own[0], drift=own[1], moves=moves)

    def _prove(self) -> None:
        """Take back each repair that does not stand, the least sure kind first, and try the others again without it."""
        changes_of_mind = len(self.now)
        while failed := next(self._failures(), None):
            trial, objection = failed
            if objection.instead and changes_of_mind:
                self.now, changes_of_mind = objection.instead, changes_of_mind - 1
                self.verdicts.clear()
                continue
            if objection.refuses:
                self.refusal = self.refusal or objection.reason
            name, without = trial.name, trial.without[trial.name]
            if objection.reason and (finding := self._described(self._examine(name, self.now), without)):
                self.suspicions.setdefault(name, suspicion(finding, objection, self.base.timeline.rate(name)))
                if name in self.trusted and len(self.trusted) > 2:
                    self.trusted.remove(name)
                self.misplacing |= {name} if trial.fault is not Fault.TIME else set()
            self.now[name] = without

    def _failures(self) -> Iterator[tuple[Trial, Objection]]:
        for fault, name in product((Fault.POSE, Fault.TIME, Fault.FILE), self.now):
            if fault.differs(self.now[name], self.known[name]):
                sound = [each for each in self._sound() if each not in self.misplacing]
                trial = Trial(self.base, self.known, dict(self.now), name, fault, sound, self._examine)
                if objection := trial.objection():
                    yield trial, objection

    def _examine(self, name: str, now: dict[str, Correction]) -> Examination:
        return next(self._examinations([name], now))

    def _described(self, seen: Examination, earlier: Correction) -> Finding | None:
        scene = corrected(self.base, self.now | {seen.name: earlier})
        return describe(replace(seen, scene=scene, now=earlier), seen)

    def _verdict(self, each: Examination) -> _Verdict:
        name = each.name
        repair, left = self._described(each, self.known[name]), self.suspicions.get(name)
        if not left and each.is_possible and (each.agreement < _AGREES or name in self.poor):
            left = unexplained(each, len(self.now))
        findings = [found for found in (repair, left) if found]
        return _Verdict(CameraHealth.of(each), each.is_possible, findings, bool(left) and each.agreement < _FAR_OFF)

    def _misfit(self) -> str | None:
        """Why no result can be trusted, if the cameras that fit poorly are no minority."""
        faulty = [name for name in self.now if name in self.poor or self.verdicts[name].is_far_off]
        if 2 * len(faulty) < len(self.now) or len(self.now) == 2:
            return None
        poor = f"{', '.join(faulty)} of its {len(self.now)} cameras disagree"
        if all(name in self.suspicions and name not in self.misplacing for name in faulty):
            return f"The cameras are out of sync: {poor}, by offsets that are not certain. State them in scene.toml."
        return (
            f"{_MISFIT}: {poor}, so no sound majority can repair them. "
            f"See that each file bears its camera's name, and state any crops in scene.toml. {CALIBRATE_AGAIN}"
        )

    def _with_the_pairs_turn(self, findings: list[Finding]) -> tuple[list[Finding], str | None]:
        """The findings, and a misfit. Two cameras' people hide much of a turn, which their epipolar error shows."""
        pair = corrected(self.base, self.now).select(self.trusted)
        others = [each for each in findings if each.repaired or each.camera not in self.trusted]
        if not (turn := evident_turn(pair)) or (others != findings and not turn.explains_all):
            return findings, None
        throughout = turn.move.frame == pair.timeline.frames[pair.shared_instants[0]]
        misfit = f"{_MISFIT}: one of {' and '.join(pair.rig.names)} has turned. {CALIBRATE_AGAIN}"
        return [*others, turned_pair(turn, pair)], misfit if turn.is_grave and throughout else None

    def checkup(self) -> Checkup:
        due, notes = [name for name in self.now if name not in self.verdicts], list(self.base.notes)
        self.verdicts |= {each.name: self._verdict(each) for each in self._examinations(due)}
        findings = [finding for each in self.verdicts.values() for finding in each.findings]
        misfit = self.refusal or self._misfit()
        if len(self.trusted) == 2 and not misfit:
            findings, misfit = self._with_the_pairs_turn(findings)
        if misfit:
            findings = [
                suspicion(each, Objection("Too few cameras are sound."), 1.0) if each.repaired else each
                for each in findings
            ]
        repaired = {each.camera for each in findings if each.repaired}
        for name, verdict in self.verdicts.items():
            self.now[name] = self.now[name] if name in repaired else self.known[name]
            if not verdict.possible:
                notes.append(f"Camera {name} could not be checked: it shares too few people with the others.")
        cameras = [each.health for each in self.verdicts.values()]
        cameras.sort(key=lambda each: each.camera)
        if vague := [each.camera for each in cameras if not each.timing_known and np.isfinite(each.residual_px)]:
            notes.append(
                f"The motion cannot tell the timing of {', '.join(vague)} to a quarter of a frame. "
                "A jump in view of all would."
            )
        if len(self.trusted) == 2 and not misfit:
            notes.append(
                "Two cameras show only some faults. A small turn or shift within their plane can hide, and on a "
                "symmetric rig so can exchanged files or a mirrored image."
            )
        corrections = {name: each for name, each in self.now.items() if each}
        return Checkup(
            sorted(findings, key=lambda each: each.camera),
            cameras,
            notes,
            misfit,
            corrections,
            corrected(self.base, corrections),
        )
