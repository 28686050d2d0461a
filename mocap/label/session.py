"""What is being labelled: the pictures, targets.csv, and each camera's pose so far."""

import hashlib
import os
import threading
import unicodedata
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

import cv2
import msgspec
import numpy as np

from mocap.calib.intrinsics import KnownLens
from mocap.calib.pnp import OUTLIER_RAD, is_collinear, solve_pnp
from mocap.calib.targets.clicks import Point, Targets
from mocap.calib.targets.initial_poses import MIN_TARGETS, guess_lens
from mocap.errors import InputError
from mocap.formats.calibration.footage import find_stills
from mocap.formats.calibration.intrinsics_toml import read_lenses
from mocap.formats.calibration.targets_csv import SAME_PLACE_M
from mocap.formats.calibration.targets_edit import TargetsEditor
from mocap.formats.scene.scene_folder import INTRINSICS_NAME
from mocap.pipeline.calibrate import spelled_as
from mocap.util.files import keeping_old

_Name = Annotated[str, msgspec.Meta(pattern=r"\S")]
_Number = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]
_PIXEL_DECIMALS = 2  # As page.js rounds them.


class Click(msgspec.Struct, tag="click"):
    """Places a target in a camera, or with no `pixel` removes it from there.

    was: the click that the page showed. picture: the digest of what it showed, if that is to be checked.
    """

    camera: str
    target: _Name
    pixel: tuple[_Number, _Number] | None
    was: tuple[_Number, _Number] | None = None
    picture: str | None = None


class Define(msgspec.Struct, tag="define"):
    """Adds a target, or changes its coordinates from those that the page showed."""

    target: _Name
    position_m: tuple[_Number, _Number, _Number] | None
    was: tuple[_Number, _Number, _Number] | None = None


class Refusal(msgspec.Struct):
    camera: str | None
    target: str
    reason: str


class LabelSession:
    """Edits use optimistic concurrency: each applies to the current file, if that has the value its page showed."""

    def __init__(self, folder: Path, path: Path, intrinsics: Path | None = None) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._backed_up = False
        self.file_id = _digest(os.fsencode(os.path.realpath(path)))
        source = intrinsics or folder / INTRINSICS_NAME
        self._lenses: dict[str, KnownLens] = read_lenses(source) if intrinsics or source.is_file() else {}
        stills = find_stills(folder, self._lenses)
        images = {name: next(still.frames({0}, colour=True))[1] for name, still in stills.items()}
        if not images:
            raise InputError(
                f"{folder}: has no pictures to label. Put one from each camera in target_images/<camera>.png."
            )
        self.sizes_px = {name: (image.shape[1], image.shape[0]) for name, image in images.items()}
        self.pictures = [cv2.imencode(".png", image)[1].tobytes() for image in images.values()]
        self._solved: dict[str, tuple[object, dict[str, Any]]] = {}
        self._digests = dict(zip(images, map(_digest, self.pictures), strict=True))
        TargetsEditor(path).targets()  # A file that cannot be read is refused now.

    def apply(self, edits: list[Click | Define]) -> dict[str, Any]:
        """Save the edits, and return all that the page shows."""
        with self._lock:
            editor = TargetsEditor(self.path)
            old = spelled_as(editor.targets(), list(self.sizes_px))
            new, refusals = self._edited(old, edits)
            if new != old:
                self._save(editor, old, new)
            return {
                "file": os.fsencode(self.path).decode(errors="replace"),
                "id": self.file_id,
                "targets": [{"name": name, "position_m": point} for name, point in new.positions_m.items()],
                "cameras": [self._camera(name, new) for name in self.sizes_px],
                "refused": refusals,
            }

    def _edited(self, targets: Targets, edits: list[Click | Define]) -> tuple[Targets, list[Refusal]]:
        positions_m, clicks_px = dict(targets.positions_m), dict(targets.clicks_px)
        reasons: dict[tuple[str | None, str], str | None] = {}  # The last edit decides, since some may be sent twice.
        for edit in edits:
            typed = unicodedata.normalize("NFKC", edit.target).strip()
            target = next((name for name in positions_m if name.casefold() == typed.casefold()), typed)
            if isinstance(edit, Define):
                now_m = positions_m.setdefault(target, None)
                reasons[None, target] = None
                if _same(now_m, edit.was):
                    positions_m[target] = edit.position_m
                elif (edit.position_m or edit.was) and not _same(now_m, edit.position_m):
                    reasons[None, target] = "its coordinates were changed elsewhere. Set them again to replace those"
                continue
            key = edit.camera, target
            pixel = edit.pixel and (round(edit.pixel[0], _PIXEL_DECIMALS), round(edit.pixel[1], _PIXEL_DECIMALS))
            reasons[key] = None
            if edit.camera not in self._digests or edit.picture not in (None, self._digests[edit.camera]):
                reasons[key] = "the picture has changed since"
            elif _same(clicks_px.get(key), pixel):
                continue
            elif not _same(clicks_px.get(key), edit.was):
                reasons[key] = "it was changed in another tab or in the file. Click again to replace that"
            elif pixel:
                positions_m.setdefault(target, None)
                clicks_px[key] = pixel
            else:
                del clicks_px[key]
        return Targets(positions_m, clicks_px), [Refusal(*key, why) for key, why in reasons.items() if why]

    def _save(self, editor: TargetsEditor, old: Targets, new: Targets) -> None:
        for (camera, target), pixel in new.clicks_px.items():
            if pixel != old.clicks_px.get((camera, target)):
                editor.set_click(camera, target, pixel)
        for target, point_m in new.positions_m.items():
            if target not in old.positions_m or point_m != old.positions_m[target]:
                editor.set_position(target, point_m)
        for camera, target in old.clicks_px.keys() - new.clicks_px.keys():
            editor.remove_click(camera, target)
        result = spelled_as(editor.targets(), list(self.sizes_px))
        if (result.clicks_px, result.names) != (new.clicks_px, new.names):
            raise InputError(f"{self.path}: a row added at its end would not be read. Close the quote that is open.")
        with nullcontext() if self._backed_up else keeping_old(self.path):  # Undo does not outlast the page.
            editor.save()
        self._backed_up = True

    def _camera(self, name: str, targets: Targets) -> dict[str, Any]:
        clicks_px = {target: pixel for (camera, target), pixel in targets.clicks_px.items() if camera == name}
        measured_m = {target: point for target, point in targets.positions_m.items() if point}
        if self._solved.get(name, (None,))[0] != (clicks_px, measured_m):
            self._solved[name] = (clicks_px, measured_m), self._solve(name, clicks_px, measured_m)
        about = {"name": name, "size": self.sizes_px[name], "picture": self._digests[name]}
        return about | {"clicks": list(clicks_px.items())} | self._solved[name][1]

    def _solve(
        self, name: str, clicks_px: dict[str, tuple[float, float]], measured_m: dict[str, Point]
    ) -> dict[str, Any]:
        """Every measured target's projection, by the camera's PnP pose from its clicks so far."""
        used = [target for target in clicks_px if target in measured_m]
        points_m = np.array([measured_m[t] for t in used]).reshape(-1, 3)
        pixels = np.array([clicks_px[t] for t in used])
        known = self._lenses.get(name)
        if len(used) >= MIN_TARGETS and not is_collinear(points_m):
            with suppress(InputError):  # Too few for a focal length, as yet.
                lens = known.lens if known else guess_lens(name, self.sizes_px[name], points_m, pixels)
                if poses := solve_pnp(lens, points_m, pixels):
                    in_camera_m = np.array(list(measured_m.values())) @ poses[0].rotation.T + poses[0].translation_m
                    predicted = zip(measured_m, lens.project(in_camera_m).tolist(), strict=True)
                    shown = [(target, pixel) for target, pixel in predicted if np.isfinite(pixel[0])]
                    return {"predicted": shown, "wrong_px": OUTLIER_RAD / 2 * lens.focal_px, "guessed": not known}
        return {"predicted": [], "wrong_px": None, "guessed": not known}


def _same(a: Sequence[float] | None, b: Sequence[float] | None) -> bool:
    return np.allclose(a, b, rtol=0, atol=SAME_PLACE_M) if a and b else a == b


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()
