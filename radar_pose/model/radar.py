"""A radar's chirps and antennas, and every physical axis that follows from them.

The radar's frame has x to the right as seen from behind it, y forward and z up. Velocity is positive away.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from mocap import InputError

LIGHT_M_S = 299_792_458.0
AXES = {"azimuth": 0, "elevation": 2}  # The coordinate whose share of the range is the sine of each angle.
NEAREST_M = 0.4  # Nearer lies the leakage between antennas.
WORD_BITS = 16  # In which a sample's I or Q is stored.
MAX_ANTENNAS = 256  # Virtual ones. Both limits are chosen, so that wrong settings cannot exhaust memory.
MAX_FRAME_SAMPLES = 1 << 24

Places = tuple[tuple[float, float], ...]
Turn = Literal["clockwise", "anticlockwise"]


@dataclass(frozen=True)
class Antennas:
    """Places are (right, up) as somebody facing the antennas sees them, in units of `spacing_m`.

    Without `spacing_m` the unit is half a wavelength. `gains` correct each pair, by transmitter and then receiver.
    """

    tx: Places
    rx: Places
    spacing_m: float | None = None
    gains: tuple[complex, ...] | None = None

    def __post_init__(self) -> None:
        if self.gains and len(self.gains) != len(self.tx) * len(self.rx):
            raise InputError(
                f"there are {len(self.gains)} gains for {len(self.tx)} transmitters and {len(self.rx)} receivers. "
                "Give one for each pair, or choose another board."
            )
        if self.gains and not all(0 < abs(gain) < 1e6 for gain in self.gains):
            raise InputError("an antenna's gain is 0, or no number. Give 1 where there is nothing to correct.")


@dataclass(frozen=True)
class Radar:
    """In each of a frame's `loops`, the `transmitters` send one chirp each, in that order. Antennas count from 1.

    `crossed` says how a second, equal radar is turned to measure elevation, as somebody facing it sees it.
    """

    antennas: Antennas
    transmitters: tuple[int, ...]
    receivers: tuple[int, ...]
    start_hz: float
    slope_hz_s: float
    sample_rate_hz: float
    samples: int
    loops: int
    chirp_period_s: float
    frame_period_s: float
    adc_start_s: float = 0.0
    range_bias_m: float = 0.0
    real: bool = False
    crossed: Turn | None = None
    lanes: int = 2
    q_first: bool = False
    frames: int | None = None
    axes: tuple[str, ...] | None = None
    simulated: bool = False
    bits: int = WORD_BITS  # Of the converter.
    assumed: tuple[str, ...] = field(default=(), compare=False)  # What the settings left to be inferred.

    def __post_init__(self) -> None:
        for kind, used, places in (
            ("transmitter", self.transmitters, self.antennas.tx),
            ("receiver", self.receivers, self.antennas.rx),
        ):
            if not used or min(used) < 1 or max(used) > len(places):
                raise InputError(
                    f"the settings use {kind}s {list(used)}, and the board has 1 to {len(places)}. "
                    "Correct them, or choose another board."
                )
        if self.shape[1] > MAX_ANTENNAS or self.loops * self.shape[1] * self.samples > MAX_FRAME_SAMPLES:
            raise InputError(
                f"a frame of {self.described} is over the limit of {MAX_ANTENNAS} antenna pairs or "
                f"{MAX_FRAME_SAMPLES:,} samples. Check the settings."
            )
        if self.samples / self.sample_rate_hz > self.chirp_period_s * 1.001:
            raise InputError(
                f"{self.samples} samples take {1e6 * self.samples / self.sample_rate_hz:.4g} us, and a chirp comes "
                f"every {1e6 * self.chirp_period_s:.4g} us. Check the sample rate, the chirp period and their units."
            )
        if self.active_s > self.frame_period_s * 1.001:
            raise InputError(
                f"a frame's chirps take {1e3 * self.active_s:.4g} ms, and a frame comes every "
                f"{1e3 * self.frame_period_s:.4g} ms. Check the loops, both periods and their units."
            )

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of a frame: loop, antenna, sample. Antennas are pairs, by transmitter and then receiver."""
        return self.loops, len(self.transmitters) * len(self.receivers), self.samples

    @property
    def sensed(self) -> "Radar":
        """Without what only says how samples are stored."""
        return replace(self, lanes=2, q_first=False, frames=None, axes=None, simulated=False)

    @property
    def ungained(self) -> "Radar":
        """Without the antennas' corrections, in which radars of one kind differ."""
        return replace(self, antennas=replace(self.antennas, gains=None))

    @property
    def described(self) -> str:
        return (
            f"{self.loops} loops x {len(self.transmitters)} transmitters x {len(self.receivers)} receivers x "
            f"{self.samples} {'real' if self.real else 'complex'} samples"
        )

    @property
    def loop_period_s(self) -> float:
        return len(self.transmitters) * self.chirp_period_s

    @property
    def active_s(self) -> float:
        """A frame shows the moment half of this after its time."""
        return self.loops * self.loop_period_s

    @property
    def wavelength_m(self) -> float:
        """At the middle of the sampled sweep, which is what the phase of a range bin follows."""
        middle_s = self.adc_start_s + (self.samples - 1) / 2 / self.sample_rate_hz
        return LIGHT_M_S / (self.start_hz + self.slope_hz_s * middle_s)

    @property
    def range_step_m(self) -> float:
        return LIGHT_M_S * self.sample_rate_hz / (2 * self.slope_hz_s * self.samples)

    @property
    def range_m(self) -> np.ndarray:
        return np.arange(self.samples // 2 if self.real else self.samples) * self.range_step_m - self.range_bias_m

    @property
    def velocity_step_m_s(self) -> float:
        return self.wavelength_m / (2 * self.active_s)

    @property
    def velocity_m_s(self) -> np.ndarray:
        return (np.arange(self.loops) - self.loops // 2) * self.velocity_step_m_s

    @property
    def tx_m(self) -> np.ndarray:
        """(transmitter, 3) in the order of firing, about the board's middle."""
        return self._places_m(self.antennas.tx, self.transmitters)

    @property
    def rx_m(self) -> np.ndarray:
        return self._places_m(self.antennas.rx, self.receivers)

    def _places_m(self, places: Places, used: tuple[int, ...]) -> np.ndarray:
        right, up = (np.array(places, float) - np.mean(places, 0))[np.array(used) - 1].T
        return np.column_stack([-right, 0 * up, up]) * (self.antennas.spacing_m or self.wavelength_m / 2)

    @property
    def virtual_m(self) -> np.ndarray:
        """(antenna, 3): an echo from the unit direction u has the phase -2 pi (u . this) / wavelength."""
        return (self.tx_m[:, None] + self.rx_m).reshape(-1, 3)

    @property
    def gains(self) -> np.ndarray:
        """(antenna,)"""
        pairs = len(self.antennas.tx), len(self.antennas.rx)
        gains = np.reshape(self.antennas.gains or np.ones(pairs, complex), pairs)
        return gains[np.ix_(np.array(self.transmitters) - 1, np.array(self.receivers) - 1)].ravel()

    @property
    def units(self) -> dict[str, "Radar"]:
        """This radar, and the turned one of a crossed pair, by the names of their captures."""
        if not self.crossed:
            return {"azimuth": self}
        sign, board = 1 if self.crossed == "clockwise" else -1, self.antennas
        tx, rx = (tuple((sign * up, -sign * right) for right, up in places) for places in (board.tx, board.rx))
        single = replace(self, crossed=None)
        return {"azimuth": single, "elevation": replace(single, antennas=replace(board, tx=tx, rx=rx))}

    def lines(self, axis: str) -> np.ndarray:
        """(line, element): the longest run of antennas along an axis, and the others that are spaced like it."""
        along, across = (self.virtual_m[:, [AXES[axis], 2 - AXES[axis]]] / self.wavelength_m).T
        order = np.argsort(along, kind="stable")
        levels = (across - across.min()).round(2)[order]
        lines = [order[levels == level] for level in dict.fromkeys(levels)]
        best = max(lines, key=lambda line: np.ptp(along[line]).round(2))
        alike = (line for line in lines if len(line) == len(best))
        return np.array([line for line in alike if np.allclose(np.diff(along[line]), np.diff(along[best]), atol=0.01)])

    def widest_sine(self, axis: str) -> float:
        """Antennas that are evenly spaced by over half a wavelength cannot tell wider angles from narrower ones."""
        steps = np.diff(self.virtual_m[self.lines(axis)[0], AXES[axis]]) / self.wavelength_m
        return 0.5 / steps[0] if len(steps) and steps[0] > 0.5 and np.allclose(steps, steps[0]) else 1.0

    def resolves(self, axis: str) -> bool:
        return bool(np.ptp(self.virtual_m[self.lines(axis)[0], AXES[axis]]) > 0.01 * self.wavelength_m)
