"""The units that users may give lengths in."""

import re

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}


def parse_length_m(text: str) -> float | None:
    """Of a number and its unit, as 25mm or 1,75 m."""
    found = re.fullmatch(rf"\s*(\d+(?:[.,]\d*)?|[.,]\d+)\s*({'|'.join(METRES_PER_UNIT)})\s*", text.lower())
    return float(found[1].replace(",", ".")) * METRES_PER_UNIT[found[2]] if found else None
