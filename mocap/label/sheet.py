"""What is being labelled: the pictures, targets.csv, and each camera's pose so far."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import cv2
import msgspec
import numpy as np

from mocap.calib.intrinsics import KnownLens
from mocap.calib.pnp import OUTLIER_RAD, is_collinear, solve_pnp
from mocap.calib.targets.clicks import Point, Targets
from mocap.calib.targets.initial_poses import MIN_TARGETS, guess_lens
from mocap.calibrate import spelled_as
from mocap.errors import InputError
from mocap.formats.files import keeping_old
from mocap.formats.footage import find_stills
from mocap.formats.intrinsics import read_lenses
from mocap.formats.scene_folder import INTRINSICS_NAME
from mocap.formats.targets_csv import read_targets, write_targets

_Name = Annotated[str, msgspec.Meta(pattern=r"^\S(.{0,98}\S)?\Z")]
_Number = Annotated[float, msgspec.Meta(gt=-1e6, lt=1e6)]


class Click(msgspec.Struct, tag="click"):
    """Places a target in a camera, or with no `pixel` removes it from there."""

    camera: str
    target: _Name
    pixel: tuple[_Number, _Number] | None


class Define(msgspec.Struct, tag="define"):
    """Adds a target, or changes its coordinates."""

    target: _Name
    position_m: tuple[_Number, _Number, _Number] | None


class Sheet:
    """Each edit is applied to the file as it then is, so several tabs, or an editor, lose nothing."""

    def __init__(self, folder: Path, path: Path, intrinsics: Path | None = None) -> None:
        self.path, self._lock, self._backed_up = path, threading.Lock(), False
        images = {name: next(still.frames({0}, colour=True))[1] for name, still in find_stills(folder).items()}
        if not images:
            raise InputError(
                f"{folder}: has no pictures to label. Put one from each camera in target_images/<camera>.png."
            )
        self.sizes_px = {name: (image.shape[1], image.shape[0]) for name, image in images.items()}
        self.pictures = [cv2.imencode(".png", image)[1].tobytes() for image in images.values()]
        source = intrinsics or folder / INTRINSICS_NAME
        self._lenses: dict[str, KnownLens] = read_lenses(source) if intrinsics or source.is_file() else {}
        self._solved: dict[str, tuple[object, dict[str, Any]]] = {}
        self._read()  # A file that cannot be read is refused now, and never written over.

    def apply(self, edits: list[Click | Define]) -> dict[str, Any]:
        """Save the edits, and return all that the page shows."""
        with self._lock:
            targets = self._read()
            if edits:
                targets = self._edited(targets, edits)
                if self._backed_up:
                    write_targets(self.path, targets)
                else:  # The first save drops any title and extra columns.
                    with keeping_old(self.path):
                        write_targets(self.path, targets)
                    self._backed_up = True
            return {
                "file": str(self.path),
                "targets": [{"name": name, "position_m": point} for name, point in targets.positions_m.items()],
                "cameras": [self._camera(name, targets) for name in self.sizes_px],
            }

    def _read(self) -> Targets:
        return spelled_as(read_targets(self.path), list(self.sizes_px)) if self.path.exists() else Targets({}, {})

    def _edited(self, targets: Targets, edits: list[Click | Define]) -> Targets:
        positions_m, clicks_px = dict(targets.positions_m), dict(targets.clicks_px)
        for edit in edits:
            target = next((name for name in positions_m if name.casefold() == edit.target.casefold()), edit.target)
            if isinstance(edit, Define):
                positions_m[target] = edit.position_m
            elif edit.pixel:
                positions_m.setdefault(target, None)
                clicks_px[edit.camera, target] = round(edit.pixel[0], 2), round(edit.pixel[1], 2)
            else:
                clicks_px.pop((edit.camera, target), None)
        return Targets(positions_m, clicks_px)

    def _camera(self, name: str, targets: Targets) -> dict[str, Any]:
        clicks_px = {target: pixel for (camera, target), pixel in targets.clicks_px.items() if camera == name}
        measured_m = {target: point for target, point in targets.positions_m.items() if point}
        if self._solved.get(name, (None,))[0] != (clicks_px, measured_m):
            self._solved[name] = (clicks_px, measured_m), self._solve(name, clicks_px, measured_m)
        return {"name": name, "size": self.sizes_px[name], "clicks": list(clicks_px.items())} | self._solved[name][1]

    def _solve(
        self, name: str, clicks_px: dict[str, tuple[float, float]], measured_m: dict[str, Point]
    ) -> dict[str, Any]:
        """Where this camera's pose puts every measured target."""
        used = [target for target in clicks_px if target in measured_m]
        points_m, pixels = (
            np.array([measured_m[t] for t in used]).reshape(-1, 3),
            np.array([clicks_px[t] for t in used]),
        )
        if len(used) >= MIN_TARGETS and not is_collinear(points_m):
            with suppress(InputError):  # Too few for a focal length, as yet.
                lens = (
                    self._lenses[name].lens
                    if name in self._lenses
                    else guess_lens(name, self.sizes_px[name], points_m, pixels)
                )
                for pose in solve_pnp(lens, points_m, pixels)[:1]:
                    predicted = lens.project(np.array(list(measured_m.values())) @ pose.rotation.T + pose.translation_m)
                    shown = [(t, p) for t, p in zip(measured_m, predicted.tolist(), strict=True) if np.isfinite(p[0])]
                    return {
                        "predicted": shown,
                        "wrong_px": OUTLIER_RAD / 2 * lens.focal_px,
                        "guessed": name not in self._lenses,
                    }
        return {"predicted": [], "wrong_px": None, "guessed": name not in self._lenses}
