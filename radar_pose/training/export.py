"""A run as ONNX, from stored arrays to metres."""

import logging
import warnings
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from mocap import InputError
from mocap.util.extras import need
from mocap.util.files import replacing
from radar_pose.networks.network import Network
from radar_pose.training.run import Run


class _Whole(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, clips: Tensor) -> Tensor:
        return self.network(self.network.prepare(clips))


def export_run(run: Run, path: Path | str) -> tuple[int | str, ...]:
    """Returns the shape of the input `clips`. The output is `points_m`."""
    path, network, settings = Path(path), run.network, run.settings
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path}: give an --output that ends in .onnx.")
    need("onnxscript", "train")
    free_axes = {0: "clip", 1: "time"} if settings.design.recipe.is_limbnet else {0: "clip"}
    options: dict[str, Any] = {"input_names": ["clips"], "output_names": ["points_m"], "verbose": False}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        whole, example = _Whole(network).eval(), network.example()
        program = torch.onnx.export(whole, (example,), dynamic_shapes=(dict(free_axes),), **options)
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this computer's paths.
    notes = {"design": settings.design, "sensing": settings.sensing, "simulated": settings.simulated}
    notes |= {"arrays": network.arrays, "frames_before": network.before, "frames_after": network.after}
    program.model.metadata_props.update({name: msgspec.json.encode(each).decode() for name, each in notes.items()})
    with replacing(path) as temporary:
        program.save(temporary, external_data=False)
    return tuple(free_axes.get(axis, size) for axis, size in enumerate(example.shape))
