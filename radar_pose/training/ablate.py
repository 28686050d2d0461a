"""Trains and scores the variants of some ablations."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from radar_pose.dataset.file import Dataset
from radar_pose.networks.ablations import OF_THE_THESIS, Ablation, variants
from radar_pose.networks.recipes import Recipe
from radar_pose.training.evaluate import evaluate
from radar_pose.training.run import Run


def ablate(
    dataset: Dataset, ablations: Sequence[Ablation], folder: Path, train: Callable[[Recipe, Path], Run]
) -> dict[str, dict[str, dict[str, Any]]]:
    """Figures by ablation and variant. `train` makes a recipe's run in a folder. Shared recipes are trained once."""
    has_maps, done = bool(dataset.views), dict[Recipe, dict[str, Any]]()
    usual = OF_THE_THESIS if has_maps else [Ablation.MODELS]
    chosen = {each: variants(each, has_maps) for each in ablations or usual}
    for ablation, recipes in chosen.items():
        for name, recipe in recipes.items():
            if recipe not in done:
                run = train(recipe, folder / (name if ablation is Ablation.MODELS else f"{ablation}-{name}"))
                done[recipe] = run.figures() | evaluate(run).figures()
    return {each.value: {name: done[recipe] for name, recipe in own.items()} for each, own in chosen.items()}
