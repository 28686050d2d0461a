"""Each network's hyperparameters. The defaults are the thesis's. This imports nothing heavy."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from mocap import InputError

DEFAULT_MODEL = "limbnet"
ACTIVATIONS = ("relu", "rrelu", "prelu", "gelu", "elu")
OPTIMISERS = ("adam", "adamw")
_REGRESSION_LOSSES = ("mse", "huber")  # The thesis's networks that give coordinates take either.


@dataclass(frozen=True)
class Recipe:
    """A clip spans `clip` frames, of which every `step`-th is taken. Training lasts `epochs`, unless `steps` is set."""

    model: str
    published_parameters: float | None = None
    reads: Literal["maps", "points"] = "maps"
    optimiser: Literal["adam", "adamw"] = "adam"
    rate: float = 1e-2
    weight_decay: float = 1e-5
    loss: Literal["mse", "huber", "bce", "distance"] = "mse"
    label_noise_m: float = 0.0
    batch: int = 32
    epochs: float = 62
    steps: int | None = None
    clip: int = 30
    step: int = 2
    activation: str = "relu"
    # The rest are limbnet's, but for `weigh_sigma`.
    context_s: float = 0.0
    causal: bool = False
    doppler: bool = True
    anchored: bool = True
    soft_argmax: bool = True
    mirror: bool = False
    weigh_sigma: bool = False
    time_warp: float = 0.0

    def __post_init__(self) -> None:
        if self.activation not in ACTIVATIONS:
            raise InputError(f"there is no activation {self.activation!r}. Choose from {', '.join(ACTIVATIONS)}.")
        if not (1 <= self.step <= self.clip <= 1000 and 2 <= self.batch <= 4096 and 0 <= self.context_s <= 30):
            raise InputError("clips take 1 to 1,000 frames and no longer a step, and batches 2 to 4,096 clips.")

    def changed(self, **changes: Any) -> "Recipe":
        """None changes nothing."""
        given = {name: value for name, value in changes.items() if value is not None}
        if unknown := given.keys() - vars(self).keys():
            raise InputError(f"a recipe has no {min(unknown)}. Choose from {', '.join(vars(self))}.")
        if self.is_limbnet and given.get("step", 1) != 1:
            raise InputError(f"{self.model} takes every frame. Give a step only to the thesis's networks.")
        for name, value in given.items():
            if value != getattr(self, name) and name in self._fixed:
                raise InputError(f"{self.model} has no use for another {name}. Leave it out, or choose another model.")
        for name, choices in (("loss", self._losses), ("optimiser", OPTIMISERS)):
            if given.get(name, choices[0]) not in choices:
                raise InputError(f"{self.model} has no {name} {given[name]!r}. Choose from {', '.join(choices)}.")
        if {"epochs", "steps"} <= given.keys():
            raise InputError("training lasts so many steps or so many epochs. Give one of the two.")
        if "epochs" in given:
            given.setdefault("steps", None)
        return replace(self, **given)

    @property
    def _losses(self) -> tuple[str, ...]:
        return _REGRESSION_LOSSES if self.loss in _REGRESSION_LOSSES else (self.loss,)

    @property
    def _fixed(self) -> set[str]:
        """The fields that the model ignores, or that say what it is."""
        fixed = {"model", "published_parameters", "reads"}
        if not self.is_limbnet:
            fixed |= {"context_s", "causal", "doppler", "anchored", "soft_argmax", "mirror", "time_warp"}
        if self.reads == "points":
            fixed.add("soft_argmax")
        if self.loss not in _REGRESSION_LOSSES:
            fixed.add("label_noise_m")
        return fixed

    @property
    def is_limbnet(self) -> bool:
        return self.model.startswith(DEFAULT_MODEL)


_LIMBNET = Recipe(
    DEFAULT_MODEL,
    optimiser="adamw",
    rate=3e-3,
    weight_decay=0.05,
    loss="distance",
    batch=8,
    steps=4000,
    clip=96,
    step=1,
    activation="gelu",
    context_s=1.6,
    mirror=True,
    weigh_sigma=True,
    time_warp=0.2,
)
_FOR_POINTS = replace(_LIMBNET, reads="points", batch=16, clip=64, steps=6000, context_s=3.0, time_warp=0.45)
_R3D_POSE = Recipe("r3d-pose", 2.43e6, optimiser="adamw", weight_decay=0.1, loss="huber", activation="gelu")
_PRESETS = (
    _LIMBNET,
    replace(_FOR_POINTS, model="limbnet-points"),
    Recipe("mm-pose", 0.28e6, clip=1, step=1),
    # The thesis trains neither this nor the decoder, and at its rate both die. They take Adam's usual one.
    Recipe("mm-pose-points", reads="points", rate=1e-3, clip=1, step=1),
    Recipe("posecapture", 1.34e6, clip=60, step=1),
    Recipe("posecapture-decoder", rate=1e-3, loss="bce", batch=8, clip=60, step=1),
    Recipe("resnet18", 1.05e6),
    Recipe("resnet34", 2.0e6),
    Recipe("resnet50", 1.49e6),
    Recipe("resnet18-2plus1d", 0.99e6),
    Recipe("densenet40", 0.1e6),
    Recipe("densenet76", 0.22e6),
    Recipe("vgg16", 1.39e6),
    Recipe("mnasnet0.25", 1.08e6),
    replace(_R3D_POSE, label_noise_m=0.02),
)
RECIPES = {each.model: each for each in _PRESETS}


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower().replace("+", "plus")))


def recipe_for(model: str, has_maps: bool = True) -> Recipe:
    """On a set without heatmaps, a network that has a form for points takes that."""
    if not (recipe := next((each for name, each in RECIPES.items() if _letters(name) == _letters(model)), None)):
        raise InputError(f"there is no model {model!r}. Choose from {', '.join(RECIPES)}.")
    if has_maps or recipe.reads == "points":
        return recipe
    if f"{recipe.model}-points" not in RECIPES:
        raise InputError(f"{recipe.model} reads heatmaps, and this set has only points. Choose limbnet or mm-pose.")
    return RECIPES[f"{recipe.model}-points"]
