"""`check` as a diagnostic test: how often it repairs, how often it does harm, and what it leaves unsaid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

import mocap
from mocap.check.findings import Checkup
from mocap.simulate.detector import DetectorFaults
from mocap.simulate.faults import bumped, edited, exchanged, pictured, renumbered
from mocap.simulate.motion import gesturing_person, treadmill_walker, walking_people
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene
from tools.benchmark.measure import Row, goal
from tools.benchmark.priors import small_subject

_SEEDS = range(1000, 1312)
_SMALL = 0.05  # A mouse beside an adult.
_LOST_MM = 500.0  # The error of a result that is refused, or lacks half its joints.
_WORSE = 1.05  # Times the error before the repair.
_FAR_OFF = 3.0  # Times the error without the faults.
_REPAIRED = 1.5  # The same.

_Faulty = tuple[mocap.Scene, list[str]]


def _late(scene: mocap.Scene, names: list[str], rng: np.random.Generator) -> _Faulty:
    return renumbered(scene, names[0], int(rng.choice([-1, 1]) * rng.choice([2, 5, 12, 30]))), names[:1]


def _turn_deg(rng: np.random.Generator) -> np.ndarray:
    axis = rng.normal(size=3)
    return axis / np.linalg.norm(axis) * rng.choice([2, 4, 8])


def _bumped(scene: mocap.Scene, names: list[str], rng: np.random.Generator) -> _Faulty:
    return bumped(scene, names[0], _turn_deg(rng), int(len(scene) * rng.uniform(0.3, 0.6))), names[:1]


def _turned(scene: mocap.Scene, names: list[str], rng: np.random.Generator) -> _Faulty:
    return bumped(scene, names[0], _turn_deg(rng), 0), names[:1]


def _swapped(scene: mocap.Scene, names: list[str], rng: np.random.Generator) -> _Faulty:
    return exchanged(scene, *names[:2]), names[:2]


def _pictured(scene: mocap.Scene, names: list[str], rng: np.random.Generator) -> _Faulty:
    scale, turns = [(0.5, 0), (1.5, 0), (1, 1), (1, 2)][rng.integers(4)]
    return pictured(scene, names[:1], scale, turns), names[:1]


def _by_hand(scene: mocap.Scene, names: list[str], rng: np.random.Generator) -> _Faulty:
    late = list(scene.rig.names[1:])
    for name, frames in zip(late, rng.permutation(np.arange(3, 38, 3)), strict=False):
        scene = renumbered(scene, name, -int(frames))
    return scene, late


def _put_up_again(scene: mocap.Scene, names: list[str], rng: np.random.Generator) -> _Faulty:
    for name in scene.rig.names:
        scene = bumped(scene, name, _turn_deg(rng), 0)
    return scene, list(scene.rig.names)


def _cropped(scene: mocap.Scene, names: list[str], rng: np.random.Generator) -> _Faulty:
    return edited(scene, lambda frame, keypoints: (frame, keypoints - [0, 120, 0]), names[1:]), names[1:]


def _two_faults(scene: mocap.Scene, names: list[str], rng: np.random.Generator) -> _Faulty:
    scene, first = _late(scene, names, rng)
    scene, second = _SINGLE[rng.choice([1, 2, 4])](scene, names[::-1], rng)
    return scene, first + second


_Fault = Callable[[mocap.Scene, list[str], np.random.Generator], _Faulty]
_SINGLE: list[_Fault] = [_late, _bumped, _turned, _swapped, _pictured]
_FAULTS: list[_Fault | None] = [None, None, None, *_SINGLE, _by_hand, _put_up_again, _cropped, _two_faults, _late]


@dataclass(frozen=True)
class Outcome:
    """Errors are in mm on an adult: without the faults, with them, and once repaired."""

    name: str
    single: bool  # One fault, among three cameras or more.
    sound_mm: float
    before_mm: float
    after_mm: float
    wrongly_repaired: list[str]
    unrepaired: list[str]
    warned: bool
    checkup: Checkup | None


def trial(seed: int) -> Outcome:
    """One seeded scene, checked and triangulated as by `mocap run`."""
    rng, skeleton = np.random.default_rng(seed), mocap.load_skeleton("coco17")
    cameras, seconds, noise = rng.choice([2, 3, 3, 4, 4, 5, 6, 8]), rng.choice([4, 6, 10]), rng.choice([0.3, 0.6, 1])
    motion, small = rng.choice(["lively", "lively", "gesturing", "still", "periodic"]), rng.random() < 0.2
    truth = {
        "lively": lambda: walking_people(skeleton, 1 + seed % 3, seconds, seed=seed),
        "gesturing": lambda: gesturing_person(skeleton, seconds, 30, seed=seed),
        "still": lambda: walking_people(skeleton, 1, seconds, radius_m=0.5, speed_m_s=0.1, seed=seed),
        "periodic": lambda: treadmill_walker(skeleton, seconds, 30, seed=seed),
    }[motion]()
    sound = simulate_scene(truth, ring_rig(cameras, seed=seed), faults=DetectorFaults(noise, bias=0), seed=seed)
    if small:  # With no names that tell its anatomy.
        names = [f"part{index}" for index in range(len(skeleton))]
        other = mocap.Skeleton("other", tuple(names), tuple((names[a], names[b]) for a, b in skeleton.bone_pairs))
        sound = replace(sound, rig=sound.rig.scaled(_SMALL), subject_scale=_SMALL, skeleton=other)
    fault, order = _FAULTS[seed % len(_FAULTS)], rng.permutation(sound.rig.names).tolist()
    # Of two cameras, the first keeps the time.
    scene, faulty = fault(sound, order if cameras > 2 else sorted(order)[::-1], rng) if fault else (sound, [])

    def result(scene: mocap.Scene) -> tuple[float, bool]:
        run = mocap.Reconstruction(scene)
        try:
            poses = mocap.Poses.concatenate(list(run))
        except mocap.InputError:
            return _LOST_MM, True
        score = mocap.score_poses(
            replace(poses, skeleton=skeleton, points_m=poses.points_m / scene.subject_scale), truth
        )
        return score.mpjpe_mm if score.recall > 0.5 else _LOST_MM, bool(run.warnings)

    name = f"{seed}: {cameras} cameras, {seconds} s, noise {noise}, {motion}, {'small' if small else 'human'}"
    checkup = mocap.check_scene(scene)
    sound_mm = result(sound)[0]
    before = result(scene) if fault else (sound_mm, False)
    after_mm, warned = result(checkup.scene) if checkup.corrections else before
    return Outcome(
        f"{name}, {fault.__name__[1:] if fault else 'sound'} {', '.join(faulty)}",
        fault in _SINGLE and cameras > 2,
        sound_mm,
        before[0],
        after_mm,
        sorted(set(checkup.corrections) - set(faulty)),
        sorted(set(faulty) - set(checkup.corrections)),
        warned or bool(checkup.warnings or checkup.misfit),
        checkup,
    )


def sweep() -> Iterator[Row]:
    outcomes = [replace(trial(seed), checkup=None) for seed in _SEEDS]
    failures = {
        "a repair makes the error worse by over 5 %": [o for o in outcomes if o.after_mm > _WORSE * o.before_mm],
        "a sound camera is repaired": [o for o in outcomes if o.wrongly_repaired],
        "three times the sound error, and no warning": [
            o for o in outcomes if o.after_mm > _FAR_OFF * o.sound_mm and not o.warned
        ],
    }
    for name, failed in failures.items():
        listed = "; ".join(each.name for each in failed)
        yield f"simulated: {name}", f"{len(failed)} of {len(outcomes)} {listed}", "", goal("none", not failed)
    singles = [not o.unrepaired and o.after_mm < _REPAIRED * o.sound_mm for o in outcomes if o.single]
    met = bool(np.mean(singles) >= 0.9)
    yield "simulated: single faults repaired", f"{sum(singles)} of {len(singles)}", "", goal("90 %", met)
    sound = [o.warned for o in outcomes if "sound" in o.name]
    yield "simulated: sound scenes with a warning", f"{sum(sound)} of {len(sound)}", "", ""


def real_subsets(data: Path) -> Iterator[Row]:
    """Every subset of the cameras of recordings that nobody has touched."""
    folders = ("shelf", "panoptic/160906_pizza1", "treadmill/detected", "opencap/drop_jump", "mvor")
    scenes = {name: mocap.load_scene(data / name) for name in folders}
    for name, scene in (
        scenes | {name: small_subject(data / "small_subjects" / name) for name in ("fly", "hand")}
    ).items():
        subsets = [each for count in range(2, len(scene.rig) + 1) for each in combinations(scene.rig.names, count)]
        checkups = [mocap.check_scene(scene.select(each)) for each in subsets]
        repairs = [
            f"{finding.camera} {finding.cause} among {', '.join(names)}"
            for names, checkup in zip(subsets, checkups, strict=True)
            for finding in checkup.findings
            if finding.repaired
        ]
        warned, refused = sum(bool(each.warnings) for each in checkups), sum(bool(each.misfit) for each in checkups)
        ours = f"{len(subsets)} subsets: {warned} warned of, {refused} refused; repairs: {'; '.join(repairs) or 'none'}"
        yield f"{name} (real)", ours, "", ""
