"""What to train on, and how to get the most from it."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import torch

from mocap.errors import InputError


@dataclass(frozen=True)
class Hardware:
    """`plain` is eager float32 in the usual memory layout."""

    kind: str
    processes: int = 1
    plain: bool = False

    @classmethod
    def chosen(cls, device: str = "auto", processes: int | None = None, plain: bool = False) -> "Hardware":
        """By default all NVIDIA GPUs, if there are any."""
        gpus = torch.cuda.device_count()
        kind = device.strip().lower().replace("gpu", "cuda")
        if kind not in ("auto", "cpu", "cuda"):
            raise InputError(f"there is no device {device!r}. Choose from auto, cpu and cuda.")
        kind = ("cuda" if gpus else "cpu") if kind == "auto" else kind
        if kind == "cuda" and gpus < (processes or 1):
            raise InputError(f"PyTorch finds {gpus} GPUs. Ask for no more, or give --device cpu.")
        return cls(kind, processes or (gpus if kind == "cuda" else 1), plain)

    @property
    def precision(self) -> Literal["32-true", "bf16-mixed", "16-mixed"]:
        if self.kind == "cuda" and not self.plain:
            return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        return "bf16-mixed" if native and not self.plain else "32-true"

    @property
    def graphs(self) -> bool:
        return self.kind == "cuda" and self.processes == 1 and not self.plain

    def __str__(self) -> str:
        name = torch.cuda.get_device_name() if self.kind == "cuda" else "CPU"
        numbers = {"32-true": "float32", "bf16-mixed": "mixed bfloat16", "16-mixed": "mixed float16"}[self.precision]
        return f"{self.processes} x {name}, {numbers}" if self.processes > 1 else f"{name}, {numbers}"


def channels_last(network: torch.nn.Module, kind: str) -> None:
    """Convolutions follow the layout of their weights. On a GPU, grouped ones in 3D are much slower in this one."""
    if kind == "cuda" and any(isinstance(each, torch.nn.Conv3d) and each.groups > 1 for each in network.modules()):
        return
    for weight in network.parameters():
        if layout := {4: torch.channels_last, 5: torch.channels_last_3d}.get(weight.ndim):
            weight.data = torch.empty_like(weight, memory_format=layout).copy_(weight.data)


class _Loss(torch.nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, *batch: torch.Tensor) -> torch.Tensor:
        return self.network.loss(*batch)


def graphed_loss(network: torch.nn.Module, batch: tuple[torch.Tensor, ...]) -> Any:
    """The network's `loss` and its gradient as CUDA graphs, for batches shaped like this one, in the present precision.

    Networks this small otherwise leave a GPU waiting for Python to launch each kernel.
    """
    # The graph keeps its warm-up's stream for the weights, which is how PyTorch builds it, and sound.
    warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")
    before = {name: each.clone() for name, each in network.state_dict().items()}
    dtype = torch.get_autocast_dtype("cuda")
    enabled = torch.is_autocast_enabled("cuda")
    with torch.autocast("cuda", dtype, enabled, cache_enabled=False):
        loss = torch.cuda.make_graphed_callables(_Loss(network), tuple(each.clone() for each in batch))
    network.load_state_dict(before)  # Warming up moves the running means.
    return loss
