"""Heatmaps as pictures and videos, and a training set's labels over them."""

import json
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from mocap import Skeleton
from mocap.formats.video import write_video
from mocap.util.arrays import spread
from mocap.util.files import save_figure
from mocap.util.progress import Progress, unreported
from radar_pose.dataset.contents import STEPS_PER_DB
from radar_pose.dataset.file import Dataset
from radar_pose.model.frames import MOST_LOST
from radar_pose.model.radar import AXES

_SPAN_DB = 45.0  # The colour scale's dynamic range; chosen.
_SAMPLED_FRAMES = 400  # In the plot of range against time; chosen.
_COLUMNS = 5


def titled(title: str, simulated: bool, size: tuple[float, float]) -> Figure:
    figure = Figure(size, dpi=100, layout="constrained")
    figure.suptitle(f"{title} (simulated)" if simulated else title, parse_math=False)
    return figure


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, 1e-30))


def _show(
    axes: Axes, decibels: np.ndarray, across: np.ndarray, range_m: np.ndarray, top_db: float, span_db: float = _SPAN_DB
) -> AxesImage:
    """Of (range, across), with each cell centred on its value."""
    half_x, half_y = (np.ptp(each) / (2 * len(each) - 2) if np.ptp(each) else 0.5 for each in (across, range_m))
    extent = across[0] - half_x, across[-1] + half_x, range_m[0] - half_y, range_m[-1] + half_y
    scale = Normalize(top_db - span_db, top_db)
    return axes.imshow(decibels, "magma", scale, origin="lower", aspect="auto", extent=extent, interpolation="nearest")


def draw_heatmaps(heatmaps: Path, path: Path, name: str, progress: Progress = unreported) -> None:
    """A .png has the middle frame, and range against time. An .mp4 has every frame."""
    with h5py.File(heatmaps, "r") as file:
        names = [axis for axis in AXES if f"range_{axis}" in file]
        times_s = file["time_s"][:] - file["time_s"][0]
        range_m, video = file["range_m"][:], path.suffix.lower() == ".mp4"
        whole = np.flatnonzero(file["lost"][:] <= MOST_LOST)
        rows = spread(len(times_s), _SAMPLED_FRAMES)
        profiles_db = _decibels(np.array([file[f"range_{names[0]}"][row].max(1) for row in rows]))
        top_db = float(np.median(np.nan_to_num(profiles_db[:, len(range_m) // 30 :]).max(1))) + 3  # Past the leakage.
        history = not video and len(rows) > 1
        middle = whole[len(whole) // 2] if len(whole) else 0
        figure = titled(name, bool(file.attrs["simulated"]), (1.2 + 4.4 * (len(names) + history), 4.8))
        panels = figure.subplots(1, len(names) + history, sharey=True, squeeze=False)[0]
        images = []
        for axes, axis in zip(panels, names, strict=False):
            power = file[f"range_{axis}"][middle]
            images.append(_show(axes, _decibels(power), file[f"{axis}_deg"][:], range_m, top_db))
            axes.set(xlabel=f"{axis} (degrees)", title="" if video else f"frame {file['frame'][middle]}")
        if history:
            _show(panels[-1], profiles_db.T, times_s[rows], range_m, top_db)
            panels[-1].set(xlabel="time (s)", title="strongest angle")
        panels[0].set_ylabel("range (m)")
        figure.colorbar(images[0], ax=panels, label="power (dB)")
        if not video:
            save_figure(figure, path)
            return

        def frames() -> Iterator[np.ndarray]:
            canvas = FigureCanvasAgg(figure)
            clock = panels[0].text(0.03, 0.94, "", color="w", transform=panels[0].transAxes)
            canvas.draw()
            for row, time_s in enumerate(times_s):
                progress(row, len(times_s))
                clock.set_text(f"{time_s:.2f} s")
                for image, axis in zip(images, names, strict=True):
                    image.set_data(np.nan_to_num(_decibels(file[f"range_{axis}"][row]), nan=top_db - _SPAN_DB))
                    figure.draw_artist(image)
                figure.draw_artist(clock)
                pixels = np.asarray(canvas.buffer_rgba())
                yield np.ascontiguousarray(pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2, 2::-1])

        nominal_s = json.loads(file.attrs["radar"])["frame_period_ms"] / 1e3
        write_video(path, frames(), 1 / (np.median(np.diff(times_s)) if len(times_s) > 1 else nominal_s))


def draw_bones(
    axes: Axes, skeleton: Skeleton, across: np.ndarray, up: np.ndarray, colour: str, label: str = ""
) -> None:
    """Of coordinates (person, joint)."""
    breaks = ((0, 0), (0, 0), (0, 1))  # A NaN after each bone lifts the pen.
    x, y = (np.pad(each[:, skeleton.bone_pairs], breaks, constant_values=np.nan) for each in (across, up))
    axes.plot(x.ravel(), y.ravel(), ".-", color=colour, linewidth=0.9, markersize=3, label=label)


def draw_dataset(dataset: Dataset, path: Path) -> None:
    """Labels over the moving echoes of frames from all through it, or over the points where it has no maps."""
    contents = dataset.contents
    labelled = np.flatnonzero(dataset["person"][:, 0] >= 0)
    rows = labelled[spread(len(labelled), _COLUMNS)]
    height = len(dataset.views) or 2
    figure = titled(f"{contents.source}: labels over echoes", contents.simulated, (3.0 * _COLUMNS, 0.6 + 3.6 * height))
    for column, row in zip(figure.subplots(height, _COLUMNS, sharey="row", squeeze=False).T, rows, strict=False):
        take = next(take for take in contents.takes if row < take.end)
        labels_m = dataset["labels_m"][row]
        column[0].set_title(f"{take.subject} {take.scene}, frame {dataset['frame'][row]}", size=10, parse_math=False)
        range_m = np.linalg.norm(labels_m, axis=-1)
        for axes, axis in zip(column, dataset.views, strict=False):
            bands_db = dataset[f"doppler_{axis}"][row] / STEPS_PER_DB
            moving_db = np.delete(bands_db, len(bands_db) // 2, 0).max(0)
            _show(axes, moving_db, dataset[f"{axis}_deg"][:], dataset["range_m"][:], max(moving_db.max(), 40), 30)
            angles_deg = np.degrees(np.arcsin(labels_m[..., AXES[axis]] / range_m))
            draw_bones(axes, contents.skeleton, angles_deg, range_m, "cyan")
            axes.set(xlabel=f"{axis} (degrees)", ylabel="range (m)" if row == rows[0] else "")
        if not dataset.views:
            x, y, z, velocity = dataset["points"][row].astype(float).T[:4]
            for axes, up, values, limits in ((column[0], 2, z, (-1.5, 1.5)), (column[1], 1, y, (0.5, 3.5))):
                axes.scatter(x, values, 10, velocity, cmap="coolwarm", vmin=-1, vmax=1, edgecolors="k", linewidths=0.3)
                draw_bones(axes, contents.skeleton, labels_m[..., 0], labels_m[..., up], "teal")
                axes.set(xlabel="x (m)", ylabel=f"{'xyz'[up]} (m)", xlim=(-1.3, 1.3), ylim=limits, aspect=1)
    save_figure(figure, path)
