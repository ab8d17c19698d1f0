"""What every set of inputs offers."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from ridgemc.common.arrays import Array, power_of_two_below
from ridgemc.common.folder import Folder
from ridgemc.common.spec import Spec
from ridgemc.networks.spaces import Space
from ridgemc.sampling.streams import Stream

MAX_COUNT = 10**9
_SPAN_ELEMENTS = 2**24  # a basis is stored and sent to every worker


class InputSet(ABC):
    count: int
    dim: int
    largest_square: float  # the supremum of ‖x‖² over the whole set, or NaN if it has none
    is_random: ClassVar[bool] = False  # independent draws, which no other set can share
    farthest: int = 0  # an input about as far from the origin as any

    @abstractmethod
    def rows(self, start: int, stop: int) -> Array:
        """Inputs start to stop, in float64: (stop − start, dim)."""

    def scattered(self, count: int) -> Array:
        """At most so many inputs from all over the set, and the farthest one."""
        if self.is_random:
            return self.rows(0, min(count, self.count))
        places = np.unique([self.farthest, *np.linspace(0, self.count - 1, count).astype(int)])
        return np.concatenate([self.rows(place, place + 1) for place in places.tolist()])

    def extent(self) -> Array | None:
        """The least and the largest value of each coordinate, or bounds on them: (2, dim)."""
        return None

    def span(self) -> Array | None:
        """Fewer vectors than dimensions that span every input, if there are such."""
        if self.count < self.dim and self.count * self.dim <= _SPAN_ELEMENTS:
            return self.rows(0, self.count)
        return None


class CompactSet(InputSet):
    """Points of a whole set K, which is an affine image of coefficients of size about 1."""

    @abstractmethod
    def draw(self, generator: np.random.Generator, count: int) -> Array:
        """Fresh coefficients: (count, coefficients)."""

    @abstractmethod
    def coefficients(self, start: int, stop: int) -> Array:
        """Those of the inputs start to stop."""

    @abstractmethod
    def project(self, coefficients: Array) -> Array:
        """The nearest coefficients that are in the set."""

    @abstractmethod
    def embed(self, coefficients: Array) -> Array:
        """The inputs that have these coefficients."""

    @abstractmethod
    def pull_back(self, gradients: Array) -> Array:
        """The transpose of `embed`."""

    def rows(self, start: int, stop: int) -> Array:
        return self.embed(self.coefficients(start, stop))


class InputsSpec(Spec, ABC):
    """An `[inputs]` table."""

    kind: str
    is_generated: ClassVar[bool] = False  # whether it draws `count` inputs from the seed

    @abstractmethod
    def build(self, space: Space, stream: Stream, folder: Folder) -> InputSet: ...

    def own_space(self, folder: Folder) -> Space | None:
        """If its keys or its file tell the dimension, for when no measure does."""
        return None

    def fit_kind(self, table: dict[str, Any]) -> str | None:
        """That of a `[fit]` table which names none."""
        return self.kind if self.is_generated else None

    def fit_defaults(self, kind: type["InputsSpec"], table: dict[str, Any]) -> dict[str, Any]:
        """The keys that a `[fit]` table of this kind takes over from these inputs."""
        is_alike = self.is_generated and kind is type(self)
        return self.model_dump(exclude={"kind", "count"}) if is_alike else {}


def rows_at_once(dim: int) -> int:
    """For a pass over given rows: about 16 MiB of them."""
    return power_of_two_below(2**21 // dim)
