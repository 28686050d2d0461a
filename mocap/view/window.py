"""A stage in an Open3D window."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from mocap.errors import InputError
from mocap.util.extras import need
from mocap.view.stage import ViewerStage

KEYS = "Space plays and pauses, the arrow keys step, and Q closes the window."

_STEP_BY_KEY = {32: 0, 262: 1, 263: -1}  # GLFW's codes for space, right and left.


class Open3DWindow:
    def __init__(self, stage: ViewerStage) -> None:
        self._open3d = need("open3d", "open3d")
        self.stage = stage
        self.instant = 0
        self.playing = True
        self.visualizer = self._open3d.visualization.VisualizerWithKeyCallback()
        if not self.visualizer.create_window("mocap", 1280, 800):
            raise InputError("Open3D cannot open a window here. Leave out --open3d to view in a browser.")
        self._geometries: dict[str, Any] = {}
        self.visualizer.get_render_option().point_size = 7
        self.show(0)
        (eye_m, target_m), control = stage.viewpoint(), self.visualizer.get_view_control()
        control.set_lookat(target_m)
        control.set_front(eye_m - target_m)
        control.set_up(stage.axes[2])
        control.set_zoom(0.45)
        for key, step in _STEP_BY_KEY.items():
            self.visualizer.register_key_callback(key, self._on_key(step))

    def _on_key(self, step: int) -> Callable[[Any], bool]:
        def pressed(visualizer: Any) -> bool:
            self.playing = not (self.playing or step)
            self.show((self.instant + step) % len(self.stage.frames))
            return True

        return pressed

    def show(self, instant: int) -> None:
        self.instant = instant
        geometry = self._open3d.geometry
        vectors = self._open3d.utility
        for layer, (ends_m, colours, _) in (self.stage.room(instant) | self.stage.people(instant)).items():
            dots = ends_m.shape[1] == 1
            if not len(ends_m):  # Open3D complains of empty geometry.
                if layer in self._geometries:
                    self.visualizer.remove_geometry(self._geometries.pop(layer), reset_bounding_box=False)
                continue
            new = layer not in self._geometries
            shown = self._geometries.setdefault(layer, geometry.PointCloud() if dots else geometry.LineSet())
            shown.points = vectors.Vector3dVector(ends_m.reshape(-1, 3))
            shown.colors = vectors.Vector3dVector(colours / 255)
            if not dots:
                shown.lines = vectors.Vector2iVector(np.arange(2 * len(ends_m), dtype=np.int32).reshape(-1, 2))
            if new:
                self.visualizer.add_geometry(shown, reset_bounding_box=layer in ("floor", "cameras"))
            self.visualizer.update_geometry(shown)

    def run(self) -> None:
        """Until the window is closed."""
        stage, start_s = self.stage, time.monotonic()
        while self.visualizer.poll_events():
            if self.playing:
                self.show(stage.instant_at((time.monotonic() - start_s) % (stage.times_s[-1] + 1 / stage.fps)))
            else:
                start_s = time.monotonic() - stage.times_s[self.instant]
            self.visualizer.update_renderer()
            time.sleep(0.01)
        self.visualizer.destroy_window()
