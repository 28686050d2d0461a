"""Each person's colour, the same in every picture and file."""

import numpy as np

_RGB = np.array(
    [
        *((31, 119, 180), (255, 127, 14), (44, 160, 44), (214, 39, 40), (148, 103, 189)),
        *((23, 190, 207), (227, 119, 194), (188, 189, 34), (140, 86, 75)),
    ],
    np.uint8,
)


def colours_of(person: np.ndarray) -> np.ndarray:
    """(..., 3) as RGB."""
    return _RGB[person % len(_RGB)]
