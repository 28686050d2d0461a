"""The radar networks: accuracy on MARS and on a simulated environment, and the speed of training and predicting."""

import functools
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

import radar_pose
from radar_pose.dataset.file import Dataset
from radar_pose.networks.recipes import RECIPES, Recipe
from tools.benchmark import measure
from tools.benchmark.measure import Row, goal, ratio
from tools.benchmark.radar import command

_SEED = 200  # Networks were designed on other rooms and people.
_MINUTES = 2.0
_WARM_STEPS = 1  # Not timed.
_TIMED_S = 1.5


def mars(data: Path, scratch: Path) -> Iterator[Row]:
    """Real. The default preset, with the weights that were best on the ends of the training takes."""

    def scored(name: str, test: str, causal: bool = False) -> tuple[dict, float]:
        start = time.perf_counter()
        run = radar_pose.train(data / "radar/mars", output=scratch / name, test=[test], causal=causal)
        minutes, found = (time.perf_counter() - start) / 60, radar_pose.evaluate(run).figures()
        return found | {"unseen_mm": radar_pose.evaluate(run, names=["test"]).figures()["mpjpe_mm"]}, minutes

    for causal in (False, True):
        found, _ = scored(f"parts-{causal}", "test", causal)
        axes_cm = found["axis_error_cm"]
        listed = ", ".join(f"{each:.2f}" for each in axes_cm)
        yield (
            f"validate to test{', causal' if causal else ''}",
            f"{np.mean(axes_cm):.2f} cm per axis ({listed}), {found['mpjpe_mm']:.1f} mm",
            f"mean pose {found['mean_pose_mpjpe_mm']:.0f} mm",
            "" if causal else goal("2.9 cm", np.mean(axes_cm) <= 2.9),
        )
    folds = []
    for subject in (f"subject{number}" for number in range(1, 5)):
        found, minutes = scored(subject, subject)
        folds.append([found[key] for key in ("mpjpe_mm", "unseen_mm", "mean_pose_mpjpe_mm")])
        text = f"{found['mpjpe_mm']:.1f} mm in {minutes:.1f} minutes"
        yield f"without {subject}", text, "", goal("10 minutes", minutes < 10)
    ours, unseen, baseline = np.mean(folds, 0)
    text = f"{ours:.1f} mm; {unseen:.1f} on their test parts"
    yield "mean of the folds", text, f"mean pose {baseline:.0f} mm", goal("115 mm", ours <= 115)


@functools.cache
def environment(scratch: Path) -> Path:
    """Eight simulated scenes of 30 s, by way of raw files, triangulation and alignment."""
    lab = scratch / "training-lab"
    command("simulate", "--scenes", 8, "--seconds", 30, "--seed", _SEED, "-o", lab, repeats=1)
    measure.command("triangulate", *sorted(lab.glob("scene*")), repeats=1)
    for name in ("align", "dataset"):
        command(name, lab, repeats=1)
    return lab


def networks(scratch: Path) -> Iterator[Row]:
    """For one training time, on the held-out scene; and predicting it from its raw capture, start-up included."""
    lab, errors_mm = environment(scratch), {}
    for model in ("r3d-pose", "limbnet"):
        run = radar_pose.train(lab, model, scratch / model, minutes=_MINUTES)
        found = radar_pose.evaluate(run).figures()
        errors_mm[model] = found["mpjpe_mm"]
        baseline = f"mean pose {found['mean_pose_mpjpe_mm']:.0f} mm"
        yield f"{model}, {_MINUTES:g} minutes", f"{found['mpjpe_mm']:.1f} mm", baseline, ""
        taken_s, megabytes = command("predict", run.folder, lab / "scene08", repeats=1)
        rate = found["frames"] / taken_s
        yield f"{model}, predict", f"{rate:.0f} frames/s, {megabytes:.0f} MB", "", goal("40 frames/s", rate >= 40)
    share = errors_mm["limbnet"] / errors_mm["r3d-pose"]
    yield "limbnet over r3d-pose", f"{share:.2f}", "", goal("0.7", share <= 0.7)


def speed(scratch: Path) -> Iterator[Row]:
    """Clips a second of whole training steps in the trainer, drawing the batch included."""
    dataset = radar_pose.open_dataset(environment(scratch))
    for model, recipe in RECIPES.items():
        rates = [_clips_a_second(dataset, recipe, scratch / f"{model}-{plain}", plain) for plain in (False, True)]
        yield model, f"{rates[0]:,.0f} clips/s", f"plain {rates[1]:,.0f}", ratio(rates[0] / rates[1], 2)


class _Timed(Exception):
    pass


def _clips_a_second(dataset: Dataset, recipe: Recipe, folder: Path, plain: bool) -> float:
    """A run of the preset's length, stopped early."""
    from mocap.learn.hardware import Hardware
    from radar_pose.training.train import Training

    ticks_s = []

    def tick(done: int, total: int | None) -> None:
        ticks_s.append(time.perf_counter())
        if len(ticks_s) > _WARM_STEPS + 2 and ticks_s[-1] - ticks_s[_WARM_STEPS] > _TIMED_S:
            raise _Timed

    with suppress(_Timed):
        Training.planned(dataset, recipe, folder).run(Hardware.chosen(processes=1, plain=plain), progress=tick)
    return recipe.batch / float(np.median(np.diff(ticks_s[_WARM_STEPS:])))
