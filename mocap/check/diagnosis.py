"""A whole scene: repair the camera that is most at fault, and look again, since one fault shows in all the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from mocap.calib.matching import MATCHED, Reference
from mocap.check import clock
from mocap.check.examine import Examination
from mocap.check.findings import CameraHealth, Checkup, Finding, describe, unexplained
from mocap.check.start import first_cameras
from mocap.corrections import Correction, Corrections, corrected
from mocap.errors import InputError, located
from mocap.recording import Scene

_FOLDS = 6  # Of more cameras than this, several are left out at once.
_POLISHES = 3
_AGREES, _LEAST_SHOWN = 0.2, 0.03


def check_scene(
    scene: Scene, corrections: Corrections | None = None, tick: Callable[[], None] = lambda: None
) -> Checkup:
    """What is wrong with a scene that has no corrections applied, beyond the `corrections` that are known.

    `tick` is called as each camera is examined.
    """
    with located(scene.name):
        scene.check_limits()
        known = {name: (corrections or {}).get(name, Correction()) for name in scene.rig.names}
        checkup = _Diagnosis(scene, known, tick, doubting=False).run()
        if 2 * _misplaced(checkup) >= len(scene.rig) > 2:
            return min(checkup, _Diagnosis(scene, known, tick, doubting=True).run(), key=_misplaced)
        return checkup


def _misplaced(checkup: Checkup) -> int:
    """Where most cameras seem to have moved, the fault is likelier with the few that were trusted."""
    return sum(each.cause in ("moved", "unexplained") for each in checkup.findings)


@dataclass(frozen=True)
class _Verdict:
    """What is told of a camera, without the people that it was held against."""

    health: CameraHealth
    possible: bool
    finding: Finding | None
    repaired: bool


class _Diagnosis:
    def __init__(self, base: Scene, known: dict[str, Correction], tick: Callable[[], None], doubting: bool) -> None:
        self.base, self.known, self.tick = base, known, tick
        self.trusted, repaired = first_cameras(base, known, doubting)
        self.now = known | repaired
        self.rivals_s: dict[str, tuple[float, ...]] = {}
        self.verdicts: dict[str, _Verdict] = {}  # They hold while no camera's correction changes.
        self.shown = 1.0  # The share of a delay that shows.
        if not self.trusted:
            raise InputError(
                "no two cameras see anybody at one time, so none can be checked. Record people in view of several."
            )

    def run(self) -> Checkup:
        for _ in range(3 * len(self.now) + 3):
            if not self._admit() and not self._repair_worst():
                break
        if len(self.trusted) == 2:
            self._time_the_second()
        if self._changed:
            self._polish()
        if self._changed or len(self.trusted) == 2:
            self.verdicts.clear()
        return self._checkup()

    @property
    def _changed(self) -> bool:
        return any(self.now[name] is not self.known[name] for name in self.now)

    def _examinations(self, names: list[str]) -> Iterator[Examination]:
        """Each against the trusted cameras, itself left out if two others remain."""
        scene, trusted = corrected(self.base, self.now), sorted(self.trusted)
        folds = [trusted[first::_FOLDS] for first in range(min(_FOLDS, len(trusted)))] if len(trusted) > 2 else []
        fold_of = {name: fold for fold in folds for name in fold}
        for left_out in [*folds, []]:
            if examined := [name for name in names if fold_of.get(name, []) == left_out]:
                others = scene.select(name for name in trusted if name not in left_out)
                people = cache(partial(Reference.of_people, others))
                for name in examined:
                    self.tick()
                    yield Examination(self.base, scene, name, self.now[name], people, self.shown)

    def _admit(self) -> bool:
        """Trust the other cameras that agree, once repaired. Returns whether any was."""
        admitted = []
        for each in self._examinations([name for name in self.now if name not in self.trusted]):
            remedy = each.remedy() if each.is_possible else None
            if each.agreement + (remedy.gain if remedy else 0) > MATCHED:
                admitted.append(each.name)
                # A camera that nearly agrees may only show the symptoms of a trusted one.
                if remedy and remedy.gain > each.agreement:
                    self.now[each.name], self.rivals_s[each.name] = remedy.correction, remedy.rivals_s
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
            self.rivals_s[name] = remedies[name].rivals_s or self.rivals_s.get(name, ())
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
        sharing = alike[alike.sum(1).argmax()]
        offset_s, drift = np.median(clocks[sharing], 0)
        for name, (own_s, own_drift), shares in zip(names, clocks - [offset_s, drift], sharing, strict=True):
            own_drift *= abs(own_drift) * np.ptp(timeline.times_s) > clock.LEAST_FRAMES / timeline.fps
            moves = tuple(
                replace(move, frame=move.frame + round(offset_s * timeline.fps) * int(move.frame > timeline.frames[0]))
                for move in self.now[name].moves
            )
            own = (0.0, 0.0) if shares else (float(own_s), float(own_drift))
            self.now[name] = replace(self.now[name], offset_s=own[0], drift=own[1], moves=moves)

    def _verdict(self, each: Examination) -> _Verdict:
        name = each.name
        before = replace(each, scene=corrected(self.base, self.now | {name: self.known[name]}), now=self.known[name])
        if each.is_possible and each.agreement < _AGREES:
            return _Verdict(CameraHealth.of(each), True, unexplained(before), False)
        finding = describe(before, each, self.rivals_s.get(name, ()))
        return _Verdict(CameraHealth.of(each), each.is_possible, finding, bool(finding))

    def _checkup(self) -> Checkup:
        due, notes = [name for name in self.now if name not in self.verdicts], list(self.base.notes)
        self.verdicts |= {each.name: self._verdict(each) for each in self._examinations(due)}
        for name, verdict in self.verdicts.items():
            self.now[name] = self.now[name] if verdict.repaired else self.known[name]
            if not verdict.possible:
                notes.append(f"Camera {name} could not be checked: it shares too few people with the others.")
        findings = [each.finding for each in self.verdicts.values() if each.finding]
        cameras = [each.health for each in self.verdicts.values()]
        cameras.sort(key=lambda each: each.camera)
        if vague := [each.camera for each in cameras if not each.timing_known and np.isfinite(each.residual_px)]:
            notes.append(
                f"The motion cannot tell the timing of {', '.join(vague)} to a quarter of a frame. "
                "A jump in view of all would."
            )
        if len(self.trusted) == 2:
            notes.append(
                f"Two cameras show only some faults, and not which of them has one: "
                f"{min(self.trusted)} is taken to be right."
            )
        corrections = {name: each for name, each in self.now.items() if each}
        return Checkup(
            sorted(findings, key=lambda each: each.camera),
            cameras,
            notes,
            None,
            corrections,
            corrected(self.base, corrections),
        )
