"""From what a user calls a model to one that runs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mocap.detect import weights
from mocap.detect.blazepose import DETECTOR_NAME, POSE_NAME, BlazePose
from mocap.detect.mmpose import MMPoseModel
from mocap.detect.model import PersonDetector, PoseModel
from mocap.detect.rtmpose import BoxDetector, RTMPose
from mocap.errors import InputError
from mocap.util.files import fingerprint
from mocap.util.progress import Progress

DEFAULT_MODEL = "rtmpose"
_NAMES = (DEFAULT_MODEL, "blazepose")


@dataclass(frozen=True)
class ModelChoice:
    """`model` is a name, a folder, or an MMPose config, with a `checkpoint` and a person detector, `finder`."""

    model: str = DEFAULT_MODEL
    checkpoint: Path | None = None
    finder: str = DEFAULT_MODEL

    def __post_init__(self) -> None:
        for each in (self.model, self.finder):
            if each.lower() not in _NAMES and not Path(each).exists():
                raise InputError(f"there is no model {each!r}. Give {', '.join(_NAMES)}, a folder or an MMPose config.")
        is_config = self.model.lower() not in _NAMES and Path(self.model).is_file()
        if is_config != bool(self.checkpoint) or (self.checkpoint and not self.checkpoint.is_file()):
            raise InputError("--model CONFIG.py and --checkpoint FILE.pth go together, and both must be files.")

    @property
    def identity(self) -> str:
        """Differs between models, wherever their files lie."""
        if self.model.lower() in _NAMES:
            return self.model.lower()
        if not self.checkpoint:
            files = sorted(Path(self.model).rglob("*"))
            return " ".join(fingerprint(each) for each in files if each.suffix in (".py", ".onnx", ".tflite"))
        own = f"{fingerprint(Path(self.model))} {fingerprint(self.checkpoint)}"
        return own if self.finder == DEFAULT_MODEL else f"{own} {ModelChoice(self.finder).identity}"

    def prepare(self, progress: Progress) -> Callable[[int], PoseModel]:
        """Fetch what is missing, and give what makes a model that uses so many threads."""
        if checkpoint := self.checkpoint:

            def finder(threads: int) -> PersonDetector:
                folder = _folder(self.finder, progress)
                return (BlazePose if (folder / DETECTOR_NAME).is_file() else BoxDetector)(folder, threads)

            return lambda threads: MMPoseModel(Path(self.model), checkpoint, lambda: finder(threads))
        folder = _folder(self.model, progress)
        if (folder / DETECTOR_NAME).is_file() and (folder / POSE_NAME).is_file():
            return lambda threads: BlazePose(folder, threads)
        if not any(folder.rglob("*.onnx")):
            raise InputError(
                f"{folder}: holds no model. Add RTMPose's two ONNX files, or {DETECTOR_NAME} and {POSE_NAME}."
            )
        return lambda threads: RTMPose(folder, threads)


def _folder(model: str, progress: Progress) -> Path:
    if model.lower() in _NAMES:
        return weights.fetch_blazepose() if model.lower() == "blazepose" else weights.fetch_rtmpose(progress)
    return Path(model)
