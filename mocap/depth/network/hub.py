"""Backbones from the Hugging Face hub, or a folder like one of its models. A run keeps the architecture as JSON."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from mocap.depth.network.yolo import STRIDES
from mocap.errors import InputError
from mocap.util.extras import need

_EXAMPLE = "Name one with features at strides of 8, 16 and 32, such as microsoft/resnet-18"


@contextmanager
def _loading(name: str) -> Iterator[Any]:
    library = need("transformers", "pretrained")
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    try:
        yield library
    except (OSError, ValueError, AttributeError, KeyError, TypeError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"{name} is no file, and no backbone that can be loaded ({reason}). {_EXAMPLE}.") from None


def architecture_of(name: str) -> str:
    with _loading(name) as library:
        config = library.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if len(config.stage_names) != 1 + len((4, *STRIDES)):
            raise ValueError("it has other stages")
        described = config.to_diff_dict() | {"out_features": config.stage_names[-3:], "out_indices": None}
    unneeded = ("id2label", "label2id", "transformers_version")
    return json.dumps({key: value for key, value in described.items() if key not in unneeded}, sort_keys=True)


class HubBackbone(nn.Module):
    """With random weights, or those of the model that `pretrained` names. Pickles are never read."""

    def __init__(self, architecture: str, channels: int, pretrained: str | None) -> None:
        super().__init__()
        with _loading(pretrained or "the run's backbone") as library:
            config = library.AutoConfig.for_model(**json.loads(architecture) | {"num_channels": channels})
            kind = library.MODEL_FOR_BACKBONE_MAPPING[type(config)]
            options = {"config": config, "use_safetensors": True}
            self.model = kind.from_pretrained(pretrained, **options) if pretrained else kind(config)
        self.widths = tuple(self.model.train().channels)

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.model(images).feature_maps)
