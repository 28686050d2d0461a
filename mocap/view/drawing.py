"""A stage as pictures, drawn with OpenCV: the room, and each camera's view over its video. Images are BGR."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from mocap.formats.video import BrokenVideo, Player
from mocap.load.image_size import alike
from mocap.model.camera import Camera
from mocap.model.corrections import Correction
from mocap.model.lens import Lens
from mocap.model.skeleton import Skeleton
from mocap.simulate.rig import looking_at
from mocap.util.arrays import spread
from mocap.util.palette import colours_of
from mocap.view.stage import Primitives, ViewerStage

FIELD_RAD = 0.75  # From the top of the room's picture to its bottom.

_SHEET_PX = 720  # The height of the contact sheet: the room beside some cameras' views.
_MOST_VIEWS = 4
_SUBPIXEL_BITS = 4  # OpenCV takes positions in sixteenths of a pixel.
_WHITE = (255, 255, 255)
_BLACK = (30, 30, 30)
_BLANK = 238  # The grey of a view without video.


def _stroke(image: np.ndarray, ends_px: np.ndarray, colours: np.ndarray, widths_px: np.ndarray) -> None:
    """Lines (line, 2, 2), or dots (dot, 1, 2). Colours are RGB."""
    near = (np.abs(ends_px) < 1e4).all((1, 2))
    ends = (ends_px[near] * (1 << _SUBPIXEL_BITS)).astype(int).tolist()
    for points, colour, width in zip(ends, colours[near, ::-1].tolist(), widths_px[near].tolist(), strict=True):
        if len(points) == 1:
            radius = round(max(width, 3) / 2 * (1 << _SUBPIXEL_BITS))
            cv2.circle(image, points[0], radius, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
        else:
            cv2.line(image, points[0], points[1], colour, max(round(width), 1), cv2.LINE_AA, _SUBPIXEL_BITS)


def _draw(image: np.ndarray, camera: Camera, shapes: Iterable[Primitives], zoom: float = 1.0) -> None:
    for shape in shapes:
        ranges_m = np.linalg.norm(shape.ends_m.mean(1) - camera.centre_m, axis=-1)
        widths_px = np.minimum(zoom * shape.width_m * camera.lens.focal_px / ranges_m, 6)
        _stroke(image, (camera.project(shape.ends_m) + 0.5) * zoom - 0.5, shape.colours, widths_px)


def _put_text(image: np.ndarray, text: str, at_px: Sequence[float], size: float = 0.5, boxed: bool = False) -> None:
    u, v = (int(each) for each in at_px)
    if boxed:
        (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
        cv2.rectangle(image, (u - 4, v - height - 3), (u + width + 4, v + below + 1), _WHITE, cv2.FILLED)
    cv2.putText(image, text, (u, v), cv2.FONT_HERSHEY_SIMPLEX, size, _BLACK, 1, cv2.LINE_AA)


def draw_detections(image: np.ndarray, skeleton: Skeleton, keypoints: np.ndarray) -> np.ndarray:
    """2D poses (person, joint, 3) onto an image. They have no identity, so their colours go from left to right."""
    order = np.argsort(np.argsort(np.nanmean(keypoints[..., 0], 1)))
    for ends_px, width_px in ((keypoints[:, skeleton.bone_pairs, :2], 1), (keypoints[:, :, None, :2], 2)):
        colours = np.repeat(colours_of(order), ends_px.shape[1], 0)
        widths_px = np.full(len(colours), width_px * max(image.shape) / 500)
        _stroke(image, ends_px.reshape(-1, *ends_px.shape[2:]), colours, widths_px)
    return image


class Painter:
    """It keeps the videos open, so each thread needs its own."""

    def __init__(self, stage: ViewerStage) -> None:
        self.stage = stage
        self._players: dict[str, Player | None] = {}

    def room(self, instant: int, size_px: tuple[int, int]) -> np.ndarray:
        stage, image = self.stage, np.full((size_px[1], size_px[0], 3), 255, np.uint8)
        lens = Lens.ideal(size_px, size_px[1] / 2 / np.tan(FIELD_RAD / 2))
        eye = looking_at("", lens, *(stage.axes @ each for each in stage.viewpoint()))
        eye = replace(eye, rotation=eye.rotation @ stage.axes)
        _draw(image, eye, (stage.room(instant) | stage.people(instant)).values())
        for camera in stage.cameras(instant):
            if lens.contains(at_px := eye.project(camera.centre_m)):
                _put_text(image, camera.name, at_px + np.array([6, -6]), 0.45)
        return image

    def view(
        self, instant: int, name: str, box_px: tuple[int, int], layers: Mapping[str, Primitives] | None = None
    ) -> np.ndarray:
        """A camera's frame with its detections as dots and the people's reprojections, as large as fits the box."""
        stage, scene = self.stage, self.stage.scene
        assert scene
        camera = scene.rig_at(stage.frames[instant])[name]
        zoom = float(min(np.divide(box_px, camera.lens.size_px)))
        width, height = (max(int(side * zoom), 2) for side in camera.lens.size_px)
        image = np.full((height, width, 3), _BLANK, np.uint8)
        if (frame := self._frame(name, int(scene.timeline.sampling[name].nearest[instant]))) is not None:
            frame = np.rot90(frame, stage.corrections.get(name, Correction()).quarter_turns)
            padded = alike((frame.shape[1], frame.shape[0]), camera.lens.size_px)
            shown = (int(frame.shape[1] * zoom), int(frame.shape[0] * zoom)) if padded else (width, height)
            small = _shrunk(frame, shown)[:height, :width]
            image[: small.shape[0], : small.shape[1]] = small
        else:
            _draw(image, camera, [stage.room(instant)["floor"]], zoom)
        layers = stage.people(instant) if layers is None else layers
        _draw(image, camera, (each for layer, each in layers.items() if layer in ("bones", "inferred", "truth")), zoom)
        keypoints = scene.select([name]).chunk(np.array([instant])).keypoints
        dots_px = (keypoints[..., :2].reshape(-1, 1, 2) + 0.5) * zoom - 0.5
        for colour, width_px in ((_BLACK, 4.5), (_WHITE, 3.0)):
            _stroke(image, dots_px, np.tile(colour, (len(dots_px), 1)), np.full(len(dots_px), width_px))
        _put_text(image, name, (6, 16), boxed=True)
        return image

    def sheet(self, instant: int, title: str | None = None) -> np.ndarray:
        """The room, and beside it up to four cameras."""
        stage = self.stage
        cameras = stage.cameras(instant)
        cameras = tuple(cameras[index] for index in spread(len(cameras), _MOST_VIEWS))
        sheet = self.room(instant, (_SHEET_PX * 7 // 6, _SHEET_PX))
        _put_text(sheet, title or f"{stage.name}: {stage.caption(instant)}", (14, 28), 0.6, boxed=True)
        legend = "Dashed: inferred.  Crosses: error bars."
        if stage.truth:
            legend += "  Black: truth."
        if cameras:
            legend += "  White dots: 2D detections."
        _put_text(sheet, legend, (14, _SHEET_PX - 14), 0.45, boxed=True)
        layers, half = stage.people(instant), _SHEET_PX // 2
        for first in range(0, len(cameras), 2):
            views = [self.view(instant, each.name, (2 * half, half - 2), layers) for each in cameras[first : first + 2]]
            column = np.full((_SHEET_PX, max(view.shape[1] for view in views) // 2 * 2 + 4, 3), 255, np.uint8)
            for row, view in enumerate(views):
                column[row * half + 1 :][: view.shape[0], 2 : 2 + view.shape[1]] = view
            sheet = np.hstack([sheet, column])
        return sheet

    def _frame(self, name: str, number: int) -> np.ndarray | None:
        if name not in self._players:
            try:
                self._players[name] = Player(self.stage.videos[name]) if name in self.stage.videos else None
            except BrokenVideo:
                self._players[name] = None
        player = self._players[name]
        return player(number) if player else None


def _shrunk(image: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """Averaging areas is slow but for whole factors, so it does only the last halving."""
    return cv2.resize(cv2.resize(image, (2 * size_px[0], 2 * size_px[1])), size_px, interpolation=cv2.INTER_AREA)
