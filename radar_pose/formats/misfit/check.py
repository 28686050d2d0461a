"""The tests in their order. Each relies on those before it."""

import numpy as np

from mocap import InputError
from radar_pose.formats.lanes import WordLayout, frame_bytes, sign_extended
from radar_pose.formats.misfit.chirps import longer_chirps, other_layout, other_period
from radar_pose.formats.misfit.loops import FEWEST_ECHOES, echoes_in, other_loop, repeats, too_alike
from radar_pose.formats.misfit.numbers import MOST_CLIPPED, clipped_share, is_ramp, other_numbers
from radar_pose.model.radar import Radar

HEAD_WORDS = 1 << 18  # How much of a stream is tested.

_FEWEST_WORDS = 2048  # A shorter capture is not tested.
_NUMBER_WORDS = 1 << 15  # Enough to tell their kind.
_LONGEST_RIVAL_LOOP = 24  # Chirps: three transmitters and four receivers, if the settings have half the samples.


def check_words(words: np.ndarray, radar: Radar, size: int | None = None) -> list[str]:
    """Refuses a misfit, and returns what only casts doubt.

    `words` are int16, from the start of a loop on, with none lost. `size` is that of their file in bytes.
    """
    each = frame_bytes(radar)
    held = f"has {size:,} bytes, which is {size / each:.2f} frames of {each:,}, but " if size else ""

    def refuse(why: str | None) -> None:
        if why:
            raise InputError(f"{held}does not fit the settings ({radar.described}). {why}")

    if len(words) < _FEWEST_WORDS or is_ramp(words[:_NUMBER_WORDS]):
        return []
    refuse(next(other_numbers(words[: min(len(words) // 4 * 4, _NUMBER_WORDS)], radar.bits), None))
    words = sign_extended(words[:HEAD_WORDS], radar.bits)
    if (clipped := clipped_share(words, radar.bits)) > MOST_CLIPPED:
        return [f"{100 * clipped:.0f} % of its first samples are clipped, which makes ghosts. Lower the gain."]
    refuse(other_layout(words, radar))
    if (echoes := echoes_in(words, WordLayout.of(radar))).shape[1] >= FEWEST_ECHOES:
        refuse(longer_chirps(words, radar))
    if chirps := other_loop(echoes, radar):
        why = repeats(chirps * WordLayout.of(radar).chirp_words, radar)
        if chirps > _LONGEST_RIVAL_LOOP:
            return [f"its chirps may be in another order. {why}"]
        refuse(why)
    # A lone moving echo can look like this too, so it is only a doubt, and none in a file of whole frames.
    if (not size or size % each) and (doubt := other_period(words, radar)):
        return [f"the settings may be wrong. {doubt}"]
    if not too_alike(echoes, radar):
        return []
    return [
        "its echoes repeat within a loop, as if it had fewer transmitters or receivers than the settings. "
        "Its angles are then wrong: check which were on."
    ]
