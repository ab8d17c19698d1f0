"""A measure that was computed from a target."""

import math
from collections.abc import Mapping

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.measures.atoms import Atoms
from ridgemc.networks.activations import Activation
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.least_squares import with_zeros
from ridgemc.targets.base import Target


class Representation(Atoms):
    """`error` is the L² distance of its integral from the target, over the target's spread.

    `reached` says whether that is within the tolerance. `ridgemc.represent` sets both.
    """

    error, reached = math.nan, False

    def __init__(self, record: Mapping[str, Array], target: Target, activation: Activation) -> None:
        """The record's `a` and `c` go on past its weights, with spare neurons for greedy choice."""
        a, c, v = record["a"], record["c"], with_zeros(record["v"], len(record["c"]))
        super().__init__(a, c, v[:, 0] if target.scalar else v, bias=record["bias"])
        self.inputs, self.outputs, self.box = target.inputs, target.outputs, record["box"]
        self._hold(self.neurons)
        self.origin, self._pool = ("measure", activation.name), Neurons(a, c, v)

    @classmethod
    def stand_in(cls, target: Target, activation: Activation) -> "Representation":
        """Until Γ is computed: one of about its size, on which all else can be checked."""
        dim, examples = target.inputs.dim, target.examples
        v = np.tile(abs(examples).max(axis=0) / 128, (128, 1))
        record = {"a": np.zeros((128, dim)), "c": np.linspace(-2, 2, 128), "v": v}
        return cls(record | {"bias": examples[0], "box": np.zeros((2, dim))}, target, activation)

    def __repr__(self) -> str:
        sizes = f"{self.count} atoms, V = {self.total_variation:.3g}"
        return f"<Measure of {sizes}, within {self.error:.3g} of its target's spread>"

    @property
    def pool_size(self) -> int:
        return len(self._pool.c)

    def pool(self) -> Neurons:
        return self._pool

    def lengths(self, neurons: Neurons) -> Array:
        """They were scaled on the fitting points, which no choice of units affects."""
        return np.ones(len(neurons.c))
