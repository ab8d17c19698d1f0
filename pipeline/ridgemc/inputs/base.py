"""What every set of inputs offers."""

from abc import ABC, abstractmethod

from ridgemc.arrays import Array
from ridgemc.folder import Folder
from ridgemc.networks.spaces import Space
from ridgemc.sampling.streams import Stream
from ridgemc.spec import Spec

MAX_COUNT = 10**9
_SPAN_ELEMENTS = 2**24  # a basis is stored and sent to every worker


class InputSet(ABC):
    count: int
    dim: int
    largest_square: float  # the supremum of ‖x‖² over the whole set
    farthest: int = 0  # an input about as far from the origin as any

    @abstractmethod
    def rows(self, start: int, stop: int) -> Array:
        """Inputs start to stop, in float64: (stop − start, dim)."""

    def span(self) -> Array | None:
        """Fewer vectors than dimensions that span every input, if there are such."""
        if self.count < self.dim and self.count * self.dim <= _SPAN_ELEMENTS:
            return self.rows(0, self.count)
        return None


class InputsSpec(Spec, ABC):
    """An `[inputs]` table."""

    kind: str

    @abstractmethod
    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet: ...
