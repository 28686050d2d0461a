"""A stage in the browser, through viser: live from a server, or as one page that plays by itself."""

import contextlib
import io
import threading
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from mocap.model.camera import Camera
from mocap.util.extras import need
from mocap.view.drawing import FIELD_RAD, Painter
from mocap.view.stage import Primitives, ViewerStage

_MOST_FPS = 30.0
_SPEEDS = {"0.1x": 0.1, "0.25x": 0.25, "0.5x": 0.5, "1x": 1.0, "2x": 2.0, "8x": 8.0}
_OPTIONAL = ("error bars", "truth", "cameras", "floor")
_ALL = "(all)"
_NONE = "(none)"
_PANEL_PX = (640, 640)  # The box that one camera's video is fitted into.
_SMALL_PX = (320, 320)  # The same while all cameras are shown.


class _StageServer:
    """A server that shows one instant of a stage."""

    def __init__(self, stage: ViewerStage, host: str, port: int) -> None:
        with contextlib.redirect_stdout(io.StringIO()):  # Its banner.
            self.server = need("viser", "view").ViserServer(host, port, "mocap", verbose=False)
        self.stage, self.hidden = stage, set[str]()
        self._handles: dict[str, Any] = {}
        self._cameras: object = None
        self.server.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        self.server.scene.set_up_direction(stage.axes[2])
        camera = self.server.initial_camera
        camera.position, camera.look_at = stage.viewpoint()
        camera.up, camera.fov = stage.axes[2], FIELD_RAD

    def show(self, instant: int) -> None:
        cameras = self.stage.cameras(instant)
        with self.server.atomic():
            if cameras != self._cameras:
                self._cameras = cameras
                self._put(self.stage.room(instant))
                for index, camera in enumerate(cameras):
                    self.server.scene.add_label(
                        f"/cameras/{index}", camera.name, position=camera.centre_m, anchor="bottom-center"
                    )
            self._put(self.stage.people(instant))
            for layer, handle in self._handles.items():
                handle.visible = layer not in self.hidden

    def _put(self, shapes: Mapping[str, Primitives]) -> None:
        scene = self.server.scene
        for layer, (ends_m, colours, width_m) in shapes.items():
            dots = ends_m.shape[1] == 1
            points = (ends_m[:, 0] if dots else ends_m).astype(np.float32)
            # viser takes the colours of lines as linear light.
            colours = colours if dots else np.repeat((255 * (colours[:, None] / 255) ** 2.2).astype(np.uint8), 2, 1)
            if layer in self._handles:
                self._handles[layer].points, self._handles[layer].colors = points, colours
            elif dots:
                self._handles[layer] = scene.add_point_cloud(
                    f"/{layer}", points, colours, point_size=width_m / 2, point_shape="circle", precision="float32"
                )
            else:
                self._handles[layer] = scene.add_line_segments(f"/{layer}", points, colours, thickness=width_m)

    def stop(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self.server.stop()


def as_page(stage: ViewerStage, instants: np.ndarray) -> str:
    """HTML that needs no server. It has the room and the people, but no video."""
    shown = _StageServer(stage, "127.0.0.1", 0)
    try:
        shown.show(instants[0])
        recording = shown.server.get_scene_serializer()
        for instant, step_s in zip(instants[1:].tolist(), np.diff(stage.times_s[instants]).tolist(), strict=True):
            recording.insert_sleep(step_s)
            shown.show(instant)
        return recording.as_html()
    finally:
        shown.stop()


class Viewer(_StageServer):
    """Only the frame in view is sent, so a long recording is as quick as a short one."""

    def __init__(self, stage: ViewerStage, host: str = "127.0.0.1", port: int = 8080, instant: int = 0) -> None:
        super().__init__(stage, host, port)
        gui = self.server.gui
        self._stopped = threading.Event()
        self.instant = instant
        self._pictures: dict[int, Any] = {}
        self.url = f"http://{host}:{self.server.get_port()}"
        self._caption = gui.add_text("Showing", "", disabled=True)
        first, last = int(stage.frames[0]), int(stage.frames[-1])
        self._slider = gui.add_slider("Frame", first, max(last, first + 1), 1, int(stage.frames[instant]))
        self._playing = gui.add_checkbox("Play", False)
        self._speed = gui.add_dropdown("Speed", list(_SPEEDS), initial_value="1x")
        self._boxes = {
            layer: gui.add_checkbox(layer.capitalize(), True) for layer in _OPTIONAL if stage.truth or layer != "truth"
        }
        self._threads = [threading.Thread(target=self._play, daemon=True)]
        if stage.scene:
            names = stage.scene.rig.names
            self._chosen = gui.add_dropdown("Video", [*names, _ALL, _NONE], initial_value=names[0])
            self._panel = gui.add_image(np.full((2, 2, 3), 255, np.uint8), format="jpeg")
            self._threads.append(threading.Thread(target=self._show_videos, daemon=True))
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join()
        super().stop()

    def _play(self) -> None:
        """Follows the slider, or the clock while playing. Frames are skipped, never queued."""
        stage = self.stage
        shown = frame = None
        time_s, last_s = 0.0, time.monotonic()
        while not self._stopped.wait(max(1 / _MOST_FPS - (time.monotonic() - last_s), 0.002)):
            step_s, last_s = time.monotonic() - last_s, time.monotonic()
            if self._slider.value != frame:
                frame = self._slider.value
                self.instant = min(int(np.searchsorted(stage.frames, frame)), len(stage.frames) - 1)
                time_s = stage.times_s[self.instant]
            elif self._playing.value and self.server.get_clients():
                time_s = (time_s + step_s * _SPEEDS[self._speed.value]) % (stage.times_s[-1] + 1 / stage.fps)
                self.instant = stage.instant_at(time_s)
                frame = self._slider.value = int(stage.frames[self.instant])
            self.hidden = {layer for layer, box in self._boxes.items() if not box.value}
            if shown != (self.instant, self.hidden):
                shown = self.instant, self.hidden
                self.show(self.instant)
                self._caption.value = stage.caption(self.instant)

    def _show_videos(self) -> None:
        """Videos are decoded apart, so that the skeletons never wait for them."""
        stage = self.stage
        painter = Painter(self.stage)
        shown = None
        while not self._stopped.wait(1 / _MOST_FPS):
            instant, chosen, hidden = self.instant, self._chosen.value, self.hidden
            if shown == (instant, chosen, hidden):
                continue
            shown = instant, chosen, hidden
            layers = {layer: shape for layer, shape in stage.people(instant).items() if layer not in hidden}
            for index, camera in enumerate(stage.cameras(instant)):
                if chosen not in (camera.name, _ALL):
                    if picture := self._pictures.pop(index, None):
                        picture.remove()
                    continue
                box_px = _SMALL_PX if chosen == _ALL else _PANEL_PX
                image = painter.view(instant, camera.name, box_px, layers)[..., ::-1]
                self._show_in_frustum(index, camera, image)
                if chosen != _ALL:
                    self._panel.image = image
            self._panel.visible = chosen not in (_ALL, _NONE)

    def _show_in_frustum(self, index: int, camera: Camera, image: np.ndarray) -> None:
        corners_m = self.stage.corners_m(camera)
        quaternion = need("viser.transforms", "view").SO3.from_matrix(camera.rotation.T).wxyz
        width_m, height_m = np.linalg.norm(corners_m[[1, 3]] - corners_m[0], axis=1)
        if index not in self._pictures:
            name = f"/cameras/{index} video"
            self._pictures[index] = self.server.scene.add_image(
                name, image, width_m, height_m, format="jpeg", cast_shadow=False, receive_shadow=False
            )
        picture = self._pictures[index]
        picture.image = image
        picture.wxyz = quaternion
        picture.position = corners_m.mean(0)
