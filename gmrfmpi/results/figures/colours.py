"""Colours that stay apart for the colour-blind: Okabe and Ito's, viridis, and two of Brewer's."""

from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats

BLUE, ORANGE, GREY, BLACK, WHITE = "#0072b2", "#d55e00", "#8a9099", "#1c2127", "#ffffff"
CHAINS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", ORANGE, BLACK, GREY)

RISING = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")
SIGNED = ("#2166ac", "#4393c3", "#92c5de", "#d1e5f0", "#f7f7f7", "#fddbc7", "#f4a582", "#d6604d", "#b2182b")
CHANCES = ("#542788", "#8073ac", "#b2abd2", "#d8daeb", "#f7f7f7", "#fee0b6", "#fdb863", "#e08214", "#b35806")
SHADES = 127  # of a ramp


class Ramp(NamedTuple):
    """Values from `low` to `high` as colours."""

    label: str
    low: float
    high: float
    stops: tuple[str, ...]

    def palette(self) -> np.ndarray:
        """(shade, red green blue), from 0 to 255."""
        stops = np.array([list(bytes.fromhex(stop[1:])) for stop in self.stops])
        places = np.linspace(0, len(stops) - 1, SHADES)
        return np.column_stack([np.interp(places, range(len(stops)), each) for each in stops.T]).round().astype("u1")

    def shades(self, values: Floats) -> np.ndarray:
        """Places in the palette; just past its end for NaN."""
        places = ((values - self.low) / (self.high - self.low) * SHADES).clip(0, SHADES - 1)
        return np.nan_to_num(places, nan=SHADES).astype(np.uint8)
