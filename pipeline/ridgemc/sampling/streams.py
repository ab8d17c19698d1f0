"""Random streams that any worker can open by their address."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Purpose(IntEnum):
    """Part of every address, so these values are part of what a seed means."""

    NEURONS = 0
    INPUTS = 1
    FIT_POINTS = 2
    SIGNS = 3
    ESTIMATES = 4
    SEARCH = 5
    VALIDATION = 6
    HELD_OUT = 7
    REPRESENTATION = 8
    POLISHING = 9
    NARROWING = 10


class Stream(NamedTuple):
    seed: int
    address: tuple[int, ...] = ()

    def child(self, *steps: int) -> "Stream":
        return Stream(self.seed, (*self.address, *steps))

    def generator(self) -> np.random.Generator:
        # SFC64 is NumPy's fastest generator, and draws dominate high-dimensional studies.
        sequence = np.random.SeedSequence(self.seed, spawn_key=self.address)
        return np.random.Generator(np.random.SFC64(sequence))
