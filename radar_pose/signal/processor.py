"""The signal chain: raw frames to heatmaps, range-Doppler maps and point clouds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mocap import InputError
from mocap.model.choices import chosen
from mocap.util.threads import in_threads
from radar_pose.model.choices import Beamformer, Clutter, Window
from radar_pose.model.frames import Frames, block_frames
from radar_pose.model.radar import AXES, Radar
from radar_pose.signal.beams import Beams
from radar_pose.signal.points import PointDetector, cell_power
from radar_pose.signal.spectra import Transform


@dataclass(frozen=True)
class Processing:
    """`loading` is Capon's diagonal loading, as a share of the mean power. `points` is the most for each radar.

    `bands_m_s` are the speeds that part the velocities of doppler_azimuth and doppler_elevation, either way.
    """

    method: Beamformer = Beamformer.BARTLETT
    window: Window = Window.HANN
    clutter: Clutter = Clutter.NONE
    angle_step_deg: float = 2.0
    angle_limit_deg: float = 90.0
    max_range_m: float | None = None
    correct_tdm: bool = True
    loading: float = 1e-3
    bands_m_s: tuple[float, ...] = ()
    range_doppler: bool = False
    points: int = 0

    def __post_init__(self) -> None:
        for name, choices in (("method", Beamformer), ("window", Window), ("clutter", Clutter)):
            object.__setattr__(self, name, chosen(choices, getattr(self, name)))
        if not 0.1 <= self.angle_step_deg <= self.angle_limit_deg <= 90:
            raise InputError("angles need a step of 0.1 degrees or more, and a limit between the step and 90.")
        if not (self.max_range_m is None or self.max_range_m > 0) or not self.loading >= 1e-7:
            raise InputError("the greatest range must be above 0, and Capon's loading at least 1e-7.")

    @property
    def angles_deg(self) -> np.ndarray:
        count = int(2 * self.angle_limit_deg / self.angle_step_deg + 1e-9) + 1
        return (np.arange(count) - (count - 1) / 2) * self.angle_step_deg

    def range_m(self, radar: Radar) -> np.ndarray:
        return radar.range_m[: max(np.searchsorted(radar.range_m, self.max_range_m or np.inf, "right"), 1)]


class Processor:
    """Call it with a block of each capture's frames, or one radar's samples, to get arrays with a row a frame.

    `empty_room` is each capture's mean loop, for that kind of clutter removal. Calls may run in several threads.
    """

    def __init__(
        self, radar: Radar, processing: Processing | None = None, empty_room: Mapping[str, np.ndarray] | None = None
    ) -> None:
        how, units = processing or Processing(), radar.units
        self.radar, self.processing, self.range_m = radar, how, how.range_m(radar)
        still = (empty_room or {}) if how.clutter is Clutter.EMPTY_ROOM else {}
        if how.clutter is Clutter.EMPTY_ROOM and (absent := units.keys() - still.keys()):
            raise InputError(
                f"there is no {min(absent)} capture of the empty room. Record one, or give --clutter mean."
            )
        mean, bins = how.clutter is Clutter.MEAN, len(self.range_m)
        by_velocity = bool(how.bands_m_s or how.range_doppler or how.points)
        self._transforms = {
            name: Transform(unit, how.window, bins, mean, still.get(name), how.correct_tdm, by_velocity)
            for name, unit in units.items()
        }
        self._detectors = {name: PointDetector(unit, how.points) for name, unit in units.items() if how.points}
        speeds_m_s = np.array(how.bands_m_s)
        band = np.searchsorted(np.r_[-speeds_m_s[::-1], speeds_m_s], radar.velocity_m_s)
        # An axis is measured by the radar of its name, or else by the only one.
        sources = {axis: axis if axis in units else "azimuth" for axis in AXES}
        self._beams = {
            axis: (name, Beams(units[name], axis, np.radians(how.angles_deg), how.method, how.loading, band))
            for axis, name in sources.items()
            if axis == "azimuth" or units[name].resolves(axis)
        }

    @property
    def axes(self) -> dict[str, np.ndarray]:
        angles = {f"{axis}_deg": self.processing.angles_deg for axis in self._beams}
        return {"range_m": self.range_m, "velocity_m_s": self.radar.velocity_m_s, **angles}

    def __call__(self, given: Mapping[str, Frames] | np.ndarray) -> dict[str, np.ndarray]:
        if not isinstance(given, Mapping):
            samples = np.asarray(given, np.complex64)
            if samples.shape[-3:] != self.radar.shape or samples.ndim > 4:
                raise InputError(f"the samples' shape is {samples.shape}. Give frames of the shape {self.radar.shape}.")
            if samples.ndim == 3:
                return {name: each[0] for name, each in self._process({"azimuth": samples[None]}).items()}
            return self._of_many(samples)
        outputs, first = (
            self._process({name: block.samples for name, block in given.items()}),
            next(iter(given.values())),
        )
        for name, values in outputs.items():
            axis = name.partition("_")[2]
            for block in [given[self._beams[axis][0]]] if axis in self._beams else given.values():
                values[~block.usable] = np.nan
        lost = np.max([block.lost for block in given.values()], 0)
        return {"frame": first.frame, "time_s": first.time_s, "lost": lost, **outputs}

    def _of_many(self, samples: np.ndarray) -> dict[str, np.ndarray]:
        step, whole = block_frames(self.radar), self._process({"azimuth": samples[:0]})
        whole = {name: np.empty((len(samples), *each.shape[1:]), each.dtype) for name, each in whole.items()}

        def fill(first: int) -> None:
            for name, values in self._process({"azimuth": samples[first : first + step]}).items():
                whole[name][first : first + step] = values

        list(in_threads(fill, range(0, len(samples), step)))
        return whole

    def _process(self, samples: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        how, outputs = self.processing, {}
        spectra = {name: self._transforms[name](each) for name, each in samples.items()}
        for axis, (name, beams) in self._beams.items():
            if name in spectra:
                power = beams(spectra[name], 2 * len(how.bands_m_s) + 1)
                outputs[f"range_{axis}"] = power.sum(1) if how.bands_m_s else power[:, 0]
                if how.bands_m_s:
                    outputs[f"doppler_{axis}"] = power
        if how.range_doppler:
            outputs["range_doppler"] = cell_power(next(iter(spectra.values()))).mT
        if how.points:
            outputs["points"] = np.concatenate([self._detectors[name](each) for name, each in spectra.items()], 1)
        return outputs
