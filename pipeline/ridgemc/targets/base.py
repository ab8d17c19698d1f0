"""What errors are measured against, where that is not a measure's own integral."""

from abc import ABC, abstractmethod

from ridgemc.common.arrays import Array
from ridgemc.inputs import InputSet
from ridgemc.networks.spaces import Space

FEWEST_ROWS = 10


class Target(ABC):
    inputs: Space
    outputs: Space
    scalar: bool  # whether its values are (M) rather than (M, m)
    examples: Array  # some of its values, which show their size and type

    @abstractmethod
    def values(self, points: InputSet, start: int, x: Array, chosen: Array | None = None) -> Array:
        """At the rows x of `points` that begin at `start`, or at those `chosen` of them: (M, m)."""
