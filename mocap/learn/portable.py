"""Networks as ONNX files."""

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path

import torch

from mocap.errors import InputError
from mocap.extras import need
from mocap.formats.files import replacing


def export_onnx(
    network: torch.nn.Module,
    example: torch.Tensor,
    names: tuple[str, str],
    free_axes: Mapping[int, str],
    notes: Mapping[str, str],
    path: Path,
) -> None:
    """One file, with `names` for the input and the output, and `notes` as its metadata."""
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path}: give an --output that ends in .onnx.")
    need("onnxscript", "train")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (example,),
            input_names=names[:1],
            output_names=names[1:],
            dynamic_shapes=(dict(free_axes),),
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this computer's paths.
    program.model.metadata_props.update(notes)
    with replacing(path) as temporary:
        program.save(temporary, external_data=False)
