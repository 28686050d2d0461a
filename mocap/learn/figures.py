"""Saving figures, and a run's curves: its loss, validation error and learning rate over time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from mocap.learn.runs import Validation
from mocap.util.files import save_figure


def draw_curves(history: Sequence[Validation], error_name: str, path: Path) -> None:
    checks = [each for _, each in sorted({each.step: each for each in history}.items())]  # Resuming repeats some.
    figure = Figure((12, 3.6), layout="constrained")
    names = {"loss": "training loss", "error": f"validation {error_name}", "rate": "learning rate"}
    for axes, (name, title) in zip(figure.subplots(1, 3), names.items(), strict=True):
        axes.plot([each.step for each in checks], np.array([getattr(each, name) for each in checks], float), ".-")
        axes.set(title=title, xlabel="step", ylim=(0, None))
        axes.grid(alpha=0.3)
    save_figure(figure, path)
