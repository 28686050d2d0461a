"""3D poses from one depth camera, by a person detector and a joint detector. It needs the extra `train`.

After Rodrigues et al., "Top-Down Human Pose Estimation with Depth Images and Domain Adaptation": the depth paper.
"""

from typing import TYPE_CHECKING

from mocap.lazy import lazily

if TYPE_CHECKING:
    from mocap.depth.detector import Detector as Detector
    from mocap.depth.formats.images import Hints as Hints
    from mocap.depth.prediction import predict as predict
    from mocap.depth.run import load_run as load_run
    from mocap.depth.training.evaluate import evaluate as evaluate
    from mocap.depth.training.train import train as train

_HOMES = {
    "Detector": "detector",
    "Hints": "formats.images",
    "evaluate": "training.evaluate",
    "load_run": "run",
    "predict": "prediction",
    "train": "training.train",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazily(globals(), _HOMES, "train")
