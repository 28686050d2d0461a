"""A run as ONNX, from stored arrays to metres."""

from pathlib import Path

import msgspec
from torch import Tensor, nn

from mocap.learn.portable import export_onnx
from radar_pose.models.network import Network
from radar_pose.training.run import Run


class _Whole(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, clips: Tensor) -> Tensor:
        return self.network(self.network.prepare(clips))


def export_run(run: Run, path: Path | str) -> tuple[int | str, ...]:
    """Returns the shape of the input `clips`. The output is `points_m`."""
    network, settings = run.network, run.settings
    free_axes = {0: "clip"} | ({1: "time"} if settings.design.recipe.ours else {})
    notes = {"design": settings.design, "sensing": settings.sensing, "simulated": settings.simulated}
    notes |= {"arrays": network.arrays, "frames_before": network.before, "frames_after": network.after}
    texts = {name: msgspec.json.encode(each).decode() for name, each in notes.items()}
    export_onnx(_Whole(network), network.example(), ("clips", "points_m"), free_axes, texts, Path(path))
    return tuple(free_axes.get(axis, size) for axis, size in enumerate(network.example().shape))
