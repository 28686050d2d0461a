"""Networks and optimisers as safetensors."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from mocap.errors import InputError
from mocap.util.files import reading, replacing

_LENGTH_BYTES = 8  # A safetensors file begins with the length of its JSON header.


def _save(tensors: dict[str, torch.Tensor], path: Path, notes: Any = None) -> None:
    plain = {name: each.detach().cpu().contiguous() for name, each in tensors.items()}
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(plain, {"notes": json.dumps(notes)}))


@contextmanager
def _loaded(path: Path) -> Iterator[tuple[dict[str, torch.Tensor], Any]]:
    with reading(path):
        data = path.read_bytes()  # safe_open takes no path that is not UTF-8.
        try:
            tensors = safetensors.torch.load(data)
            header = json.loads(data[_LENGTH_BYTES : _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")])
            yield tensors, json.loads(header.get("__metadata__", {}).get("notes", "null"))
        except (safetensors.SafetensorError, RuntimeError, KeyError, json.JSONDecodeError):
            raise InputError("is damaged, or belongs to another network. Copy the run again.") from None


def save_weights(network: torch.nn.Module, path: Path, notes: Any = None) -> None:
    _save(network.state_dict(), path, notes)


def load_weights(network: torch.nn.Module, path: Path) -> Any:
    """Returns the notes that were saved with them."""
    with _loaded(path) as (tensors, notes):
        network.load_state_dict(tensors)
        return notes


def save_state(network: torch.nn.Module, optimiser: torch.optim.Optimizer, path: Path, notes: Any) -> None:
    state = optimiser.state_dict()["state"]
    moments = {f"{index}/{name}": each for index, own in state.items() for name, each in own.items()}
    _save(network.state_dict() | moments, path, notes)


def load_state(network: torch.nn.Module, optimiser: torch.optim.Optimizer, path: Path) -> Any:
    with _loaded(path) as (tensors, notes):
        state: dict[int, dict[str, torch.Tensor]] = {}
        weights = [each for group in optimiser.param_groups for each in group["params"]]
        for key in [key for key in tensors if "/" in key]:
            index, name = key.split("/")
            moment, weight = tensors.pop(key), weights[int(index)]
            # A fused optimiser walks a weight and its moments as plain memory, so their layouts must be equal.
            state.setdefault(int(index), {})[name] = torch.empty_like(weight).copy_(moment) if moment.ndim else moment
        network.load_state_dict(tensors)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return notes
