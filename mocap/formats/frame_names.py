"""Which frame each image or file is, by its name: the last number, or the date and time that it is named by."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mocap.errors import InputError

_DAY_S = 86_400
_MOST_SECONDS = 60  # A longer unbroken run of numbers is no clock's seconds.
_MOST_COUNTER_STEP = 100  # Of a counter beside a clock. A fraction of a second that rose so slowly would be chance.
_RENAME = "Name frames like 000123.jpg, or like 2024-03-01_10-00-00.040.jpg."

_LAST_NUMBER = re.compile(r"(\d{1,18})(?:_keypoints)?(?:\.[A-Za-z]\w*)*$|(\d{1,18})\D*$")
_DATE = (
    r"(?P<year>(?:19|20)\d\d)(?P<mark>[-_.]?)(?P<month>1[0-2]|0[1-9]|(?<!\d)[1-9])(?P=mark)"
    r"(?P<day>[12]\d|3[01]|0[1-9]|(?<!\d)[1-9](?!\d))"
)
_OTHER_DATE = r"\d\d?[-_.]\d\d?[-_.](?:19|20)\d\d"  # Its day may be its month, so only the time counts.
_TIME = r"(?P<hour>2[0-3]|[01]?\d)[-_.:h](?P<minute>[0-5]?\d)[-_.:m](?P<second>[0-5]?\d)(?!\d)"
_PADDED_TIME = r"(?P<hour>2[0-3]|[01]\d)(?P<gap>[-_.:]?)(?P<minute>[0-5]\d)(?P=gap)(?P<second>[0-5]\d)"
_FRACTION = r"(?:(?P<point>[-_.,:s ]?)(?P<fraction>\d{1,9}))?"
_PARTED_FRACTION = r"(?:(?P<point>[-_.,:])(?P<fraction>\d{1,9}))"
_CLOCKS = [
    rf"{_DATE}\D{{1,4}}{_TIME}{_FRACTION}",
    rf"{_DATE}\D{{0,4}}{_PADDED_TIME}{_FRACTION}",
    rf"{_OTHER_DATE}\D{{1,4}}{_PADDED_TIME}{_FRACTION}",
    rf"(?P<seconds>[12]\d{{9}}){_PARTED_FRACTION}",  # Unix time, from 2001 on.
    r"(?P<seconds>[12]\d{9})(?P<fraction>(?:\d{3}){1,3})(?:\.\d+)?",  # The same in ms, us or ns.
    rf"{_PADDED_TIME}{_PARTED_FRACTION}",
    r"(?P<seconds>\d{1,9})(?P<point>\.)(?P<fraction>\d{1,9})",  # Since some start.
]


class NamedFrames(NamedTuple):
    """Each name's frame. Names that are times count from 0 in their order, and `times_s` has each frame's."""

    numbers: list[int]
    times_s: np.ndarray | None = None


def frame_number(name: str) -> int:
    """The last number in the name of an image or of a file of one frame, its suffixes aside."""
    if (stem := name.removesuffix(".jpg")).isdecimal() and len(stem) < 19:  # As AlphaPose names a video's frames.
        return int(stem)
    found = _LAST_NUMBER.search(name)
    if not found:
        raise InputError(f"{name!r} holds no frame number. {_RENAME}")
    return int(found[1] or found[2])


def before_frame(stem: str) -> str:
    """The part of a name before its date or Unix time, or else before its last number."""
    dated = re.search(rf"(?<!\d)(?:{_DATE}\D{{0,4}}\d\d|[12]\d{{9}})", stem)
    return re.sub(r"[\W_]*$", "", stem[: dated.start()]) if dated else re.sub(r"[\W_]*\d+\D*$", "", stem)


def name_frames(names: Sequence[str]) -> NamedFrames:
    """For all the names of one camera, since only they together tell a clock from a counter."""
    numbers = np.array([frame_number(name) for name in names], np.int64)
    counted = len(names) > _MOST_SECONDS and (np.diff(np.sort(numbers)) == 1).all()  # Spares parsing them all.
    times_s = None if counted or len(names) < 2 else _times_s(names, numbers)
    keys = numbers if times_s is None else times_s
    order = np.argsort(keys, kind="stable")
    if len(twice := np.flatnonzero(np.diff(keys[order]) == 0)):
        first, second = order[twice[0] : twice[0] + 2]
        what = f"both frame {numbers[first]}" if times_s is None else "of one instant"
        raise InputError(f"{names[first]} and {names[second]} are {what}. Keep one run of one camera here. {_RENAME}")
    if times_s is not None:
        return NamedFrames(np.argsort(order).tolist(), times_s[order])
    if len(names) > 1 and np.median(np.diff(numbers[order])) > 1:
        _require_order([names[index] for index in order])
    return NamedFrames(numbers.tolist())


def _require_order(names: list[str]) -> None:
    """A last number that neither counts nor rises with the others is part of something else."""
    numbered = ((name, [int(each) for each in re.findall(r"\d{1,18}", name)]) for name in names)
    for (name, numbers), (next_name, next_numbers) in pairwise(numbered):
        if next_numbers < numbers and len(next_numbers) == len(numbers):
            raise InputError(
                f"{name} comes before {next_name} by its last number, and after it by the others, "
                f"so the frames' order is unknown. {_RENAME}"
            )


def _times_s(names: Sequence[str], last_numbers: np.ndarray) -> np.ndarray | None:
    """None unless all hold a clock that runs, and no counter after it. A date is taken as UTC."""
    if not re.search(r"\d\D+\d|\d{10}", names[0]):  # Spares compiling the patterns.
        return None
    for clock in _CLOCKS:
        pattern = re.compile(rf"(?<!\d){clock}(?!\d)")
        if not pattern.search(names[0]):
            continue
        found = [each for name in names if (each := pattern.search(name))]
        if len(found) == len(names):
            endings = {re.sub(r"\D", "", each.string[each.end() :]) for each in found}
            return _read_clock([each.groupdict() for each in found], last_numbers) if len(endings) == 1 else None
    return None


def _read_clock(parts: list[dict[str, str]], last_numbers: np.ndarray) -> np.ndarray | None:
    try:
        whole_s = np.array([_whole_seconds(each) for each in parts], float)
    except ValueError:  # No such day.
        return None
    if "hour" in parts[0] and "year" not in parts[0] and np.ptp(whole_s) > _DAY_S / 2:
        whole_s[whole_s < _DAY_S / 2] += _DAY_S  # Past midnight.
    digits, point = [each["fraction"] or "" for each in parts], parts[0].get("point")
    if len(set(digits)) == 1:  # Such as a camera's number.
        counted = all(each.get("hour") == each.get("minute") == "00" for each in parts)  # As in 20240301_000045.
        return None if counted or not np.ptp(whole_s) or "year" not in parts[0] else whole_s
    counts, places = _fractions(digits, point)
    times_s = whole_s + counts / 10.0**places
    steps = np.diff(last_numbers[np.lexsort((last_numbers, whole_s))])
    most_step = _MOST_COUNTER_STEP if point or np.ptp(whole_s) else 1
    if point is not None and (steps > 0).all() and np.median(steps) <= most_step:
        return None
    if np.median(np.diff(np.sort(times_s))) * 10.0**places < 1.5 and counts.max() < 0.9 * 10**places:
        return None  # It counts the frames of each second, or all of them.
    return times_s


def _whole_seconds(parts: dict[str, str]) -> int:
    if "seconds" in parts:
        return int(parts["seconds"])
    day = date(int(parts["year"]), int(parts["month"]), int(parts["day"])) if "year" in parts else date(1970, 1, 1)
    time_s = 3600 * int(parts["hour"]) + 60 * int(parts["minute"]) + int(parts["second"])
    return (day - date(1970, 1, 1)).days * _DAY_S + time_s


def _fractions(digits: list[str], point: str | None) -> tuple[np.ndarray, int]:
    """As whole numbers, and their decimal places. Decimals drop their last zeros, and unpadded counts their first."""
    places = max(map(len, digits))
    longer = [each for each in digits if len(each) > 1]
    decimals = any(each[0] == "0" for each in longer) or (point == "." and all(each[-1] != "0" for each in longer))
    return np.array([int(each.ljust(places, "0") if decimals else each or 0) for each in digits]), places
