"""The presets: each stage's network and training. Light enough for the command line to import."""

from dataclasses import dataclass, replace
from enum import StrEnum

from mocap.learn.plan import Plan

Anchors = tuple[tuple[tuple[float, float], ...], ...]  # Widths and heights, for the strides 8, 16 and 32.


class Preset(StrEnum):
    SMALL = "small"
    PAPER = "paper"


class Crop(StrEnum):
    """What the joint stage sees."""

    PADDED = "padded"
    BOX = "box"
    IMAGE = "image"


@dataclass(frozen=True)
class Architecture:
    """A YOLOv3. Each of the five `widths` is a halving of the image, followed by so many residual `blocks`.

    stem: the width of a first layer at full size, or 0.
    pairs: how many 1x1 and 3x3 layers each scale's neck has.
    anchors: with none, each class has one of its own at the finest scale, so that no two compete for a cell.
    reach: a target is assigned to the cells whose centres lie within so many cells of it.
    backbone: the architecture of a hub model, in place of Darknet.
    """

    input_px: tuple[int, int]
    stem: int
    widths: tuple[int, ...]
    blocks: tuple[int, ...]
    pairs: int
    anchors: Anchors
    reach: float
    channels: int = 1
    backbone: str | None = None


@dataclass(frozen=True)
class StageRecipe:
    shape: Architecture
    plan: Plan
    batch: int


@dataclass(frozen=True)
class Recipe:
    preset: Preset
    person: StageRecipe
    joints: StageRecipe
    crop: Crop = Crop.PADDED

    def with_length(self, steps: int | None, minutes: float | None, seed: int) -> "Recipe":
        """The stages share the steps or the minutes as they share the preset's steps."""

        def shared(stage: StageRecipe) -> StageRecipe:
            share = stage.plan.steps / (self.person.plan.steps + self.joints.plan.steps)
            own = max(round(steps * share), 1) if steps else stage.plan.steps
            own_minutes = None if minutes is None else minutes * share
            return replace(stage, plan=replace(stage.plan, steps=own, minutes=own_minutes, seed=seed))

        return replace(self, person=shared(self.person), joints=shared(self.joints))

    def with_backbone(self, channels: int, backbone: str | None) -> "Recipe":
        person, joints = (
            replace(stage, shape=replace(stage.shape, channels=channels, backbone=backbone))
            for stage in (self.person, self.joints)
        )
        return replace(self, person=person, joints=joints)


def _small(shape: Architecture, steps: int) -> StageRecipe:
    plan = Plan("adamw", 3e-3, 0.05, steps, warm_up=0.03, betas=(0.9, 0.98), clip_norm=10.0)
    return StageRecipe(shape, plan, batch=32)


def _paper(steps: int) -> StageRecipe:
    """What the paper leaves unsaid is as in Darknet's yolov3.cfg."""
    anchors = (((10, 13), (16, 30), (33, 23)), ((30, 61), (62, 45), (59, 119)), ((116, 90), (156, 198), (373, 326)))
    shape = Architecture((416, 416), 32, (64, 128, 256, 512, 1024), (1, 2, 8, 8, 4), 3, anchors, 0.5)
    plan = Plan("sgd", 1e-3, 5e-4, steps, warm_up=1000 / steps, drops=(0.8, 0.9), subdivisions=4)
    return StageRecipe(shape, plan, batch=16)


_PERSON_ANCHORS = (((14, 36), (24, 64)), ((44, 84),), ((84, 92),))  # In the small input's pixels; chosen.

RECIPES = {
    Preset.SMALL: Recipe(
        Preset.SMALL,
        _small(Architecture((128, 96), 0, (16, 32, 48, 96, 128), (0, 0, 1, 1, 1), 1, _PERSON_ANCHORS, 1.0), 6000),
        _small(Architecture((64, 128), 0, (16, 32, 64, 128, 192), (0, 1, 2, 2, 1), 2, (), 1.0), 14000),
    ),
    Preset.PAPER: Recipe(Preset.PAPER, _paper(5000), _paper(10000)),
}
