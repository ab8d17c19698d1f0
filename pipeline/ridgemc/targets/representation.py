"""A measure that was computed from a target."""

import math
from collections.abc import Mapping

from ridgemc.common.arrays import Array
from ridgemc.measures.atoms import Atoms
from ridgemc.networks.layer import Layer
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.least_squares import with_zeros


class Representation(Atoms):
    """`error` is the L² distance of its integral from the target, over the target's spread.

    `reached` says whether that is within the tolerance. `ridgemc.represent` sets both.
    """

    error, reached = math.nan, False

    def __init__(self, record: Mapping[str, Array]) -> None:
        """Its `a` and `c` go on past its weights, with spare neurons for a greedy choice."""
        fields = {key: record[key] for key in Layer._fields if key in record}
        fields["v"] = with_zeros(record["v"], len(record["c"]))
        super().__init__(**fields)
        self._pool = Layer(**fields).neurons
        self.box, self.origin = record["box"], ("represent", str(record["activation"]))

    def __repr__(self) -> str:
        sizes = f"{self.count} atoms, V = {self.total_variation:.3g}"
        return f"<Measure of {sizes}, within {self.error:.3g} of its target's spread>"

    @property
    def pool_size(self) -> int:
        return len(self._pool.c)

    def pool(self) -> Neurons:
        return self._pool
