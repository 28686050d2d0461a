"""One depth camera's frames, whatever file they come from, and their labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from mocap.depth.pinhole import Pinhole, Resampler
from mocap.errors import InputError, located
from mocap.model.camera import Camera
from mocap.model.lens import Lens
from mocap.model.timeline import Clock

PERIOD_S = 1 / 30  # Assumed without timestamps: a Kinect's.
FURTHEST_MM = 0x7FFF  # Depths take 15 bits, which leaves one to mark people in training.
STATE_THE_UNIT = "Give what one count stands for, as --depth-unit 1mm or 0.25mm"
_USUAL_M = (0.5, 10.0)  # The depths at which a camera can see a person; chosen.


@dataclass(frozen=True, eq=False)
class Labels:
    """A row for each person in each frame, in order. `index` counts the frames; joints are in the camera's frame."""

    index: np.ndarray
    joints_m: np.ndarray


@dataclass(frozen=True, eq=False)
class DepthFootage:
    """`read` gives the stored frames at rising indices, of which one count is `unit_m` along the camera's axis.

    `camera` places it in a world, if that is known. `labels` reads them only when they are asked for.
    """

    path: Path
    scene: str
    subject: str
    lens: Lens
    frame: np.ndarray
    time_s: np.ndarray
    read: Callable[[np.ndarray], Iterator[np.ndarray]]
    unit_m: float
    labels: Callable[[], Labels]
    camera: Camera | None = None
    label_files: tuple[Path, ...] = ()
    environment: str = ""

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def fps(self) -> float:
        return 1 / (Clock(self.frame, self.time_s).period_s if len(self) > 1 else PERIOD_S)

    @property
    def placed(self) -> Camera:
        return self.camera or at_origin(self.lens)

    @property
    def files(self) -> tuple[Path, ...]:
        """What no result may replace."""
        return (self.path, *self.label_files) if self.path.is_file() else self.label_files

    @property
    def pinhole(self) -> Pinhole:
        return _resampler_for(self.lens).pinhole

    def frames_mm(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        """As the pinhole sees them. The first that shows anything must have depths that a room can have."""
        checked = False
        for stored in self.read(indices):
            with located(self.path):
                depth_mm = in_pinhole_mm(stored, _resampler_for(self.lens), self.unit_m)
                checked = checked or check_unit(stored, self.unit_m)
            yield depth_mm


_resampler_for = lru_cache(8)(Resampler)


def at_origin(lens: Lens) -> Camera:
    """For a camera that is not calibrated, a world with x to its right, y ahead and z up."""
    return Camera("depth", lens, np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]), np.zeros(3))


def usual_unit_m(stored: np.ndarray) -> float:
    return 1.0 if stored.dtype.kind == "f" else 1e-3


def in_pinhole_mm(depth: np.ndarray, resampler: Resampler, unit_m: float) -> np.ndarray:
    """As uint16, with 0 where there is no depth."""
    if depth.shape[::-1] != resampler.lens.size_px:
        found, wanted = ("x".join(map(str, size)) for size in (depth.shape[::-1], resampler.lens.size_px))
        raise InputError(f"a frame is {found}, and its lens is for {wanted}. Give the depth camera's own intrinsics.")
    depth_mm = resampler(depth if depth.dtype == np.uint16 else depth.astype("f4")) * np.float32(1e3 * unit_m)
    return np.where((depth_mm > 0) & (depth_mm < FURTHEST_MM), depth_mm + 0.5, 0).astype(np.uint16)


def check_unit(stored: np.ndarray, unit_m: float) -> bool:
    """Whether there was anything to judge by. Some cameras mark no depth by the highest count."""
    counts = stored[(stored > 0) & (stored < np.inf) & (stored != np.float32(0xFFFF))]
    if len(counts) < 100:
        return False
    near_m, far_m = np.percentile(counts.astype(float), [25, 90]) * unit_m
    if far_m < _USUAL_M[0] or near_m > _USUAL_M[1]:
        raise InputError(
            f"with a unit of {1e3 * unit_m:g} mm, most depths lie between {near_m:.3g} and {far_m:.3g} m, "
            f"where no depth camera sees a person. {STATE_THE_UNIT}."
        )
    return True
