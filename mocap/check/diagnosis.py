"""The greedy search for a scene's repairs, then the test of each, then the report."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import numpy as np

from mocap.calib.people.matching import MATCHED, Reference
from mocap.check import clock
from mocap.check.bootstrap import first_cameras, synchronised
from mocap.check.camera_check import CameraCheck
from mocap.check.file_faults import owner_at
from mocap.check.findings import CameraHealth, Checkup, Finding, describe, suspicion, turned_pair, unexplained
from mocap.check.joint_fit import JointFit, judged_instants
from mocap.check.proof import CALIBRATE_AGAIN, FaultKind, Rejection, RepairTest
from mocap.check.two_views import evident_turn
from mocap.errors import InputError, located
from mocap.model.corrections import Correction, Corrections, corrected
from mocap.model.scene import Scene

_FOLDS = 6  # Of more cameras than this, several are left out at once.
_LONG_FRAMES = 1000  # So many make up for the noise of people who are triangulated frame by frame, which is quicker.
_POLISHES = 3  # Rounds of re-estimating offsets.
_AGREES = 0.2  # A camera with less agreement sees other people than the rest.
_FAR_OFF = 0.35  # The agreement at a residual of 80 mm.
_LEAST_SENSITIVITY = 0.03  # If less of a trial delay is measured, two cameras cannot be timed.
_USABLE = 0.5  # The mean closeness at a residual of 60 mm, or with half of the people matched.
_MISFIT = "This calibration does not fit the recording"


def check_scene(
    scene: Scene, corrections: Corrections | None = None, tick: Callable[[], None] = lambda: None
) -> Checkup:
    """What is wrong with a scene that has no corrections applied, beyond the `corrections` that are known.

    `tick` is called as each camera is checked.
    """
    with located(scene.name):
        scene.check_limits()
        known = {name: (corrections or {}).get(name, Correction()) for name in scene.rig.names}
        timed = synchronised(scene, known)
        best = _Search(scene, known, timed, tick, eager=False)
        if not best.refusal and timed != known and best.unsolved:  # Offsets can be chance fits to misplaced cameras.
            best = best.or_better(_Search(scene, known, known, tick, eager=False))
        # A camera that is wrong in space cannot be timed, but may share the clock of one that was.
        offsets_s = {name: each.offset_s - known[name].offset_s for name, each in best.current.items()}
        if not best.refusal and best.poor and len(others_s := set(offsets_s.values()) - {0.0}) == 1:
            offsets_s |= dict.fromkeys(best.poor, others_s.pop())
            shared = {name: replace(each, offset_s=each.offset_s + offsets_s[name]) for name, each in known.items()}
            best = best.or_better(_Search(scene, known, shared, tick, eager=False))
        # The cameras that were trusted first can be the ones at fault.
        if not best.refusal and len(scene.rig) > 2 and 2 * best.unsolved >= len(scene.rig):
            best = best.or_better(_Search(scene, known, known, tick, eager=True))
        return best.checkup()


@dataclass(frozen=True)
class _Verdict:
    """What is reported of a camera. Unlike a CameraCheck, it keeps no reference poses in memory."""

    health: CameraHealth
    possible: bool
    findings: list[Finding]  # What was repaired, and what is suspected beyond that.
    is_far_off: bool  # It is at fault, is not repaired, and its residual is large.


class _Search:
    """One search, from the corrections `timed`, and the test of its repairs. `eager` is as in `first_cameras`."""

    def __init__(
        self,
        base: Scene,
        known: dict[str, Correction],
        timed: dict[str, Correction],
        tick: Callable[[], None],
        eager: bool,
    ) -> None:
        self.base, self.known, self.tick = base, known, tick
        self.trusted, repaired = first_cameras(base, timed, eager)
        self.current = timed | repaired
        self.suspicions: dict[str, Finding] = {}
        self.refusal: str | None = None
        self.poor: list[str] = []  # The cameras that fit poorly once all is repaired.
        self.wrong_in_space: set[str] = set()  # Those with a rejected repair of their pose or file.
        self.verdicts: dict[str, _Verdict] = {}  # They hold while no camera's correction changes.
        self.sensitivity = 1.0  # As in CameraCheck.
        if not self.trusted:
            raise InputError(
                "no two cameras see anybody at one time, so none can be checked. Record people in view of several."
            )
        self._search()
        if self._swap_instead_of_moving():
            self._search()
        self._prove()
        self._fit = JointFit.of(corrected(base, self.current), judged_instants(base.shared_instants))
        self.poor = [name for name in self.current if self._fit.mean([name]) < _USABLE]
        for name in self.poor:
            self.verdicts.pop(name, None)

    @property
    def unsolved(self) -> int:
        return len({*self.poor, *self.suspicions})

    @property
    def rank(self) -> tuple[int, float, int]:
        """Lower for the better explanation of the scene. Of two that repair alike, one that names more causes."""
        return len(self.poor), -round(self._fit.mean(list(self.current)), 2), -len(self.suspicions)

    def or_better(self, other: "_Search") -> "_Search":
        """A refusal is never outranked: the ambiguity that it found remains."""
        return other if other.refusal or other.rank < self.rank else self

    def _sound(self) -> list[str]:
        """The cameras that agree in their calibrated pose, or that see nobody."""
        blind = [name for name, counts in zip(self.base.rig.names, self.base.counts, strict=True) if not counts.any()]
        moved = [name for name, each in self.current.items() if FaultKind.POSE.differs(each, self.known[name])]
        return [name for name in [*self.trusted, *blind] if name not in moved]

    def _search(self) -> None:
        for _ in range(3 * len(self.current) + 3):
            if not self._admit() and not self._repair_worst():
                break
        if len(self.trusted) == 2:
            self._time_second_camera()
        if self._changed:
            self._polish()
        if self._changed or len(self.trusted) == 2:
            self.verdicts.clear()

    def _swap_instead_of_moving(self) -> bool:
        """A camera that was moved to where another one stands has that one's file. Returns whether any has."""
        rig = corrected(self.base, self.current).rigs[-1]
        owners = {name: owner_at(rig[name], self.base) for name in self.current if self.current[name].moves}
        swaps = {
            name: None if owner == name else owner
            for name, owner in owners.items()
            if owner and owner != (self.current[name].belongs_to or name)
        }
        if not swaps:
            return False
        for name in self.current:  # Every pose was fitted with those files in the wrong place.
            own = FaultKind.POSE.copied(self.current[name], self.known[name])
            self.current[name] = replace(own, belongs_to=swaps[name], moves=()) if name in swaps else own
        return True

    @property
    def _changed(self) -> bool:
        return any(self.current[name] is not self.known[name] for name in self.current)

    def _checks(self, names: list[str], current: dict[str, Correction] | None = None) -> Iterator[CameraCheck]:
        """Each is compared with poses from the trusted cameras: leave-one-camera-out, if two others remain."""
        current = current or self.current
        scene, trusted = corrected(self.base, current), sorted(self.trusted)
        folds = [trusted[first::_FOLDS] for first in range(min(_FOLDS, len(trusted)))] if len(trusted) > 2 else []
        fold_of = {name: fold for fold in folds for name in fold}
        for left_out in [*folds, []]:
            if examined := [name for name in names if fold_of.get(name, []) == left_out]:
                others = scene.select(name for name in trusted if name not in left_out)
                triangulate = Reference.of_tracked if len(others) > _LONG_FRAMES else Reference.of_people
                people = cache(partial(triangulate, others))
                for name in examined:
                    self.tick()
                    yield CameraCheck(self.base, scene, name, current[name], people, self.sensitivity)

    def _admit(self) -> bool:
        """Trust the other cameras that agree, once repaired. Returns whether any was."""
        admitted = []
        for each in self._checks([name for name in self.current if name not in self.trusted]):
            proposal = each.best_proposal() if each.is_possible else None
            if each.agreement + (proposal.gain if proposal else 0) > MATCHED:
                admitted.append(each.name)
                # A camera that nearly agrees may only show the symptoms of a trusted one.
                if proposal and proposal.gain > each.agreement:
                    self.current[each.name] = proposal.correction
        self.trusted += admitted
        return bool(admitted)

    def _repair_worst(self) -> bool:
        # Two cameras cannot tell which of them is wrong, so the first is taken to be right.
        names = self.trusted if len(self.trusted) > 2 else sorted(self.trusted)[1:]
        proposals, self.verdicts = {}, {}
        for each in self._checks(names):
            if each.is_possible and (proposal := each.best_proposal()):
                proposals[each.name] = proposal
            elif not (proposals or self._changed):  # A sound scene is then not reconstructed all over again.
                self.verdicts[each.name] = self._verdict(each)
        if proposals:
            name = max(proposals, key=lambda name: proposals[name].gain)
            self.current[name] = proposals[name].correction
        return bool(proposals)

    def _time_second_camera(self) -> None:
        """A reference of two cameras follows the checked one, so only a share of its offset is measured.

        Trial delays of a frame each way give that share, and the secant method the offset.
        """
        name, period_s = max(self.trusted), 1 / self.base.timeline.fps
        start = self.current[name]

        def remaining(delay_s: float) -> clock.Timing:
            self.current[name] = replace(start, offset_s=start.offset_s + delay_s)
            check = next(self._checks([name]))
            return check.timing if check.is_possible else clock.Timing()

        delay_s, sigma_s = 0.0, np.inf
        for _ in range(_POLISHES):
            early, late = remaining(delay_s - period_s), remaining(delay_s + period_s)
            sensitivity = (early.offset_s - late.offset_s) / (2 * period_s)
            if sensitivity < _LEAST_SENSITIVITY:
                sigma_s = np.inf
                break
            delay_s += (early.offset_s + late.offset_s) / (2 * sensitivity)
            sigma_s = late.sigma_s / sensitivity
        self.sensitivity = max(sensitivity, 1e-9)
        is_fault = clock.Timing(delay_s, sigma_s).is_fault(1 / period_s)
        self.current[name] = replace(start, offset_s=start.offset_s + delay_s) if is_fault else start

    def _polish(self) -> None:
        """Estimate the repairs again: the first were measured against cameras that still had faults."""
        timed = any(each.changes_time for each in self.current.values())
        names = [name for name in self.trusted if timed or self.current[name].moves]
        share = 1 - 1 / len(self.trusted) if timed and len(self.trusted) > 2 else 0.0  # Damped: all change at once.
        for _ in range(_POLISHES if timed else 1):
            self.current |= {each.name: each.polished(share) for each in self._checks(names) if each.is_possible}
        if timed:
            self._adopt_majority_clock()

    def _adopt_majority_clock(self) -> None:
        """The scene's clock is the one that most cameras share, or else the first camera's."""
        timeline, names = self.base.timeline, sorted(self.trusted)
        clocks = np.array([(self.current[name].offset_s, self.current[name].drift) for name in names])
        ends_s = clocks @ [[1, 1], [0, np.ptp(timeline.times_s)]]
        alike = np.abs(ends_s[:, None] - ends_s).max(-1) < clock.LEAST_FRAMES / timeline.fps
        # An offset is stated against the other cameras, so in a tie those keep the time.
        votes = [1 - 1 / (len(names) + 1) if name in self.base.stated_clocks else 1 for name in names]
        sharing = alike[(alike @ votes).argmax()]
        offset_s, drift = np.median(clocks[sharing], 0)
        shift = round(offset_s * timeline.fps)
        for name, (own_s, own_drift), shares in zip(names, clocks - [offset_s, drift], sharing, strict=True):
            drifts = abs(own_drift) * np.ptp(timeline.times_s) > clock.LEAST_FRAMES / timeline.fps
            moves = tuple(
                replace(move, frame=move.frame + shift) if move.frame > timeline.frames[0] else move
                for move in self.current[name].moves
            )
            own = (0.0, 0.0) if shares else (float(own_s), float(own_drift) if drifts else 0.0)
            self.current[name] = replace(self.current[name], offset_s=own[0], drift=own[1], moves=moves)

    def _prove(self) -> None:
        """Undo each repair that fails its test, the least sure kind first, and test the others again without it."""
        switches_left = len(self.current)
        while failed := next(self._failures(), None):
            test, rejection = failed
            if rejection.alternative and switches_left:
                self.current, switches_left = rejection.alternative, switches_left - 1
                self.verdicts.clear()
                continue
            if rejection.is_fatal:
                self.refusal = self.refusal or rejection.reason
            name, without = test.name, test.without[test.name]
            if rejection.reason and (finding := self._described(self._check_camera(name, self.current), without)):
                self.suspicions.setdefault(name, suspicion(finding, rejection, self.base.timeline.rate(name)))
                if name in self.trusted and len(self.trusted) > 2:
                    self.trusted.remove(name)
                if test.fault is not FaultKind.TIME:
                    self.wrong_in_space.add(name)
            elif abs(self.current[name].offset_s - without.offset_s) > 2 * clock.COARSE_S:
                self.suspicions.pop(name, None)  # A pose that was suspected only made up for this false offset.
                self.wrong_in_space.discard(name)
            self.current[name] = without

    def _failures(self) -> Iterator[tuple[RepairTest, Rejection]]:
        for fault, name in product((FaultKind.POSE, FaultKind.TIME, FaultKind.FILE), self.current):
            if fault.differs(self.current[name], self.known[name]):
                sound = [each for each in self._sound() if each not in self.wrong_in_space]
                test = RepairTest(self.base, self.known, dict(self.current), name, fault, sound, self._check_camera)
                if rejection := test.rejection():
                    yield test, rejection

    def _check_camera(self, name: str, current: dict[str, Correction]) -> CameraCheck:
        return next(self._checks([name], current))

    def _described(self, check: CameraCheck, earlier: Correction) -> Finding | None:
        scene = corrected(self.base, self.current | {check.name: earlier})
        return describe(replace(check, scene=scene, current=earlier), check)

    def _verdict(self, each: CameraCheck) -> _Verdict:
        name = each.name
        repair, suspected = self._described(each, self.known[name]), self.suspicions.get(name)
        if not suspected and each.is_possible and (each.agreement < _AGREES or name in self.poor):
            suspected = unexplained(each, len(self.current))
        findings = [found for found in (repair, suspected) if found]
        is_far_off = bool(suspected) and each.agreement < _FAR_OFF
        return _Verdict(CameraHealth.of(each), each.is_possible, findings, is_far_off)

    def _misfit(self) -> str | None:
        """Why no result can be trusted, if the cameras that fit poorly are no minority."""
        faulty = [name for name in self.current if name in self.poor or self.verdicts[name].is_far_off]
        if 2 * len(faulty) < len(self.current) or len(self.current) == 2:
            return None
        poor = f"{', '.join(faulty)} of its {len(self.current)} cameras disagree"
        if all(name in self.suspicions and name not in self.wrong_in_space for name in faulty):
            return f"The cameras are out of sync: {poor}, by offsets that are not certain. State them in scene.toml."
        return (
            f"{_MISFIT}: {poor}, so no sound majority can repair them. "
            f"See that each file bears its camera's name, and state any crops in scene.toml. {CALIBRATE_AGAIN}"
        )

    def _with_the_pairs_turn(self, findings: list[Finding]) -> tuple[list[Finding], str | None]:
        """The findings, and a misfit. Two cameras' people hide much of a turn, which their epipolar error shows."""
        pair = corrected(self.base, self.current).select(self.trusted)
        others = [each for each in findings if each.repaired or each.camera not in self.trusted]
        if not (turn := evident_turn(pair)) or (others != findings and not turn.explains_all):
            return findings, None
        throughout = turn.move.frame == pair.timeline.frames[pair.shared_instants[0]]
        misfit = f"{_MISFIT}: one of {' and '.join(pair.rig.names)} has turned. {CALIBRATE_AGAIN}"
        return [*others, turned_pair(turn, pair)], misfit if turn.is_grave and throughout else None

    def checkup(self) -> Checkup:
        notes = list(self.base.notes)
        due = [name for name in self.current if name not in self.verdicts]
        self.verdicts |= {each.name: self._verdict(each) for each in self._checks(due)}
        findings = [finding for each in self.verdicts.values() for finding in each.findings]
        misfit = self.refusal or self._misfit()
        if len(self.trusted) == 2 and not misfit:
            findings, misfit = self._with_the_pairs_turn(findings)
        if misfit:
            too_few = Rejection("Too few cameras are sound.")
            findings = [suspicion(each, too_few, 1.0) if each.repaired else each for each in findings]
        repaired = {each.camera for each in findings if each.repaired}
        for name, verdict in self.verdicts.items():
            self.current[name] = self.current[name] if name in repaired else self.known[name]
            if not verdict.possible:
                notes.append(f"Camera {name} could not be checked: it shares too few people with the others.")
        cameras = [self.verdicts[name].health for name in sorted(self.verdicts)]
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
        corrections = {name: each for name, each in self.current.items() if each}
        findings.sort(key=lambda each: each.camera)
        return Checkup(findings, cameras, notes, misfit, corrections, corrected(self.base, corrections))
