"""The recipes that each ablation compares."""

from dataclasses import replace
from enum import StrEnum
from typing import Any

from radar_pose.networks.recipes import ACTIVATIONS, DEFAULT_MODEL, RECIPES, Recipe, recipe_for


class Ablation(StrEnum):
    MODELS = "models"
    CLIP = "clip"
    STEP = "step"
    ACTIVATION = "activation"
    DESIGN = "design"


OF_THE_THESIS = (Ablation.MODELS, Ablation.CLIP, Ablation.STEP, Ablation.ACTIVATION)

_DESIGNS: dict[str, dict[str, Any]] = {
    "whole": {},
    "causal": {"causal": True},
    "no-context": {"context_s": 0.0},
    "no-doppler": {"doppler": False},
    "no-anchor": {"anchored": False},
    "hard-argmax": {"soft_argmax": False},
    "no-mirror": {"mirror": False},
    "no-sigma": {"weigh_sigma": False},
}


def variants(ablation: Ablation, has_maps: bool) -> dict[str, Recipe]:
    """By name. The thesis varies time on its best backbone, and the activation on R3D-Pose."""
    if ablation is Ablation.MODELS:
        return {name: each for name, each in RECIPES.items() if has_maps or each.reads == "points"}
    if ablation is Ablation.DESIGN:
        whole = recipe_for(DEFAULT_MODEL, has_maps)
        return {name: replace(whole, **each) for name, each in _DESIGNS.items() if has_maps or name != "hard-argmax"}
    model, values = {
        Ablation.CLIP: ("resnet18-2plus1d", (15, 30, 45)),
        Ablation.STEP: ("resnet18-2plus1d", (1, 2, 3)),
        Ablation.ACTIVATION: ("r3d-pose", ACTIVATIONS),
    }[ablation]
    return {str(value): recipe_for(model, has_maps).changed(**{ablation: value}) for value in values}
