"""What every part of an error offers, as a function of the set's coefficients u."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from ridgemc.certificates.enclosure import Enclosure
from ridgemc.common.arrays import Array

EPS = float(np.finfo(float).eps)


class Part(ABC):
    """Its outputs are real columns, with the plain norm."""

    importance: Array  # about how much it changes along each coefficient
    margin: float = 0  # what its enclosures leave out: rounding, and the coefficients dropped
    height: float = np.inf  # at least its largest norm
    swing: float = np.inf  # at least how much it differs from its value in the middle
    highest_order = 8  # beyond which a polynomial gains nothing
    terms = 0  # how many it adds up on each cell

    @abstractmethod
    def on_axes(self, kept: Array) -> Self:
        """As a function of these coefficients alone."""

    @abstractmethod
    def enclose(self, enclosure: Enclosure) -> None: ...
