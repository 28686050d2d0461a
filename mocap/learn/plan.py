"""How long to train, and with which optimiser and learning rates."""

import math
from dataclasses import dataclass
from typing import Literal

from mocap.errors import InputError


@dataclass(frozen=True)
class Plan:
    """Lasts `minutes` if given, else `steps`. Cosine annealing restarts in `cycles` of these relative lengths.

    With `drops` the learning rate decays in steps instead: tenfold at each of these shares of the training.
    A step accumulates the gradients of `subdivisions` batches. SGD's momentum is the first of `betas`.
    """

    optimiser: Literal["adam", "adamw", "sgd"]
    rate: float
    weight_decay: float
    steps: int
    minutes: float | None = None
    cycles: tuple[float, ...] = (1.0,)
    warm_up: float = 0.0
    betas: tuple[float, float] = (0.9, 0.999)
    clip_norm: float | None = None
    seed: int = 0
    drops: tuple[float, ...] = ()
    subdivisions: int = 1

    def __post_init__(self) -> None:
        if self.steps < 1 or not (self.minutes is None or 0 < self.minutes < math.inf):
            raise InputError("training needs a step or more, and a time above 0.")

    def done(self, step: int, elapsed_s: float) -> float:
        """The share of the training that is over."""
        return min(elapsed_s / 60 / self.minutes if self.minutes else step / self.steps, 1.0)

    def rate_at(self, done: float) -> float:
        rising = min(done / self.warm_up + 0.01, 1.0) if self.warm_up else 1.0
        if self.drops:  # Darknet's schedule, whose warm-up goes with the fourth power.
            return self.rate * rising**4 * 0.1 ** sum(done >= each for each in self.drops)
        within = done * sum(self.cycles)
        for length in self.cycles:
            if within < length:
                break
            within -= length
        else:
            return 0.0
        return self.rate * rising * (1 + math.cos(math.pi * within / length)) / 2


def warm_restarts(epochs: float, first: float = 2.0) -> tuple[float, ...]:
    """Cycles that double in length. The last takes the rest, so that training ends on a low rate."""
    cycles = [first]
    while sum(cycles) + 2 * cycles[-1] <= epochs:
        cycles.append(2 * cycles[-1])
    return (*cycles[:-1], epochs - sum(cycles[:-1]))
