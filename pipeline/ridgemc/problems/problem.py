"""One case's measure, inputs and activation, and the sizes of the blocks that tasks take."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ridgemc.common.arrays import Array, power_of_two_below
from ridgemc.common.memo import Memo
from ridgemc.inputs import InputSet
from ridgemc.measures import Measure
from ridgemc.measures.atoms import Atoms
from ridgemc.measures.discrete import Discrete
from ridgemc.measures.estimates import reference_of
from ridgemc.measures.sequence import Sequences
from ridgemc.networks import interpolation
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.network import Network
from ridgemc.networks.neurons import Neurons
from ridgemc.targets.base import Target
from ridgemc.targets.function import Function
from ridgemc.targets.solver import Solver

_MOST_COUNTED_ATOMS = 2**16


class Needs(NamedTuple):
    """What a case's method and metrics ask of its problem."""

    keeps_draws: bool  # networks are the draws themselves, which allows several shortcuts
    fit: bool  # fitting points
    signs: bool  # each network with random signs too


class FitData(NamedTuple):
    """A `[fit]` table, built."""

    points: InputSet
    ridge: float | None  # None to choose it by validation
    pool: int | None  # None for one that grows with the width
    overlap: int = 0  # how many of the measured inputs are among the points


@dataclass(frozen=True)
class Problem:
    """Block sizes depend on the case alone, so stored bits do not depend on how work is shared."""

    sequences: Sequences
    inputs: InputSet
    activation: Activation
    precision: str
    device: str
    needs: Needs
    fit: FitData | None
    target: Target | None = None
    solver: Solver | None = None  # while Γ is still to be computed, and the measure stands in
    memo: Memo = field(default_factory=Memo, init=False, compare=False)

    @property
    def measure(self) -> Measure:
        return self.sequences.measure

    @property
    def is_independent(self) -> bool:
        """Whether the neurons and their weights are independent draws, as the bounds assume."""
        return self.sequences.sampler.is_independent and self.needs.keeps_draws

    @property
    def is_estimated(self) -> bool:
        """Whether the values that errors are measured against come from draws."""
        return self.measure.is_estimated and not self.target

    def function(self, x: Array) -> Array:
        """What networks should give at any inputs, less the measure's bias: (M, m). Not of data."""
        if isinstance(self.target, Function):
            return np.asarray(self.target(x) - self.measure.bias)
        assert self.target is None
        return reference_of(self.measure, x, self.activation).values

    def values(self, points: InputSet, start: int, x: Array, chosen: Array | None = None) -> Array:
        """The same, also of data, at the rows x of `points` from `start` on, or those chosen."""
        if self.target is None:
            return self.function(x if chosen is None else x[chosen])
        return np.asarray(self.target.values(points, start, x, chosen) - self.measure.bias)

    def network(self, neurons: Neurons, bias: Array | float) -> Network:
        """To take away, from neurons and a bias on top of the measure's own."""
        own = self.measure.bias
        return Network.of(
            self.measure.layer(neurons, None if own is None else own + bias), self.activation
        )

    def parts_of(self, network: Network) -> tuple[Neurons, Array]:
        """The other way round, in double precision."""
        a, c, v = (each.astype(np.result_type(each, float)) for each in network.layer.neurons)
        ours, theirs = (0 if each is None else each for each in (network.bias, self.measure.bias))
        return Neurons(a, c, v), np.zeros(v.shape[1]) + ours - theirs

    @cached_property
    def counted_atoms(self) -> Discrete | None:
        """The measure, if trials can share one table of its atoms' features, and merely count."""
        measure = self.measure
        is_plain = self.needs.keeps_draws and not self.needs.signs and self.device == "cpu"
        # The more atoms, the fewer inputs share a block's draws, so cheap atoms do not repay it.
        most = min(_MOST_COUNTED_ATOMS, 256 * (measure.inputs.dim + measure.outputs.dim))
        # Other tables may give their values in coordinates that a target's are not in.
        kind = Atoms if self.target else Discrete
        if is_plain and isinstance(measure, kind) and measure.count <= most:
            return measure
        return None

    @cached_property
    def interpolated_on(self) -> tuple[Array, Array] | None:
        """The inputs' box and some of them, if sampled networks may be interpolated there."""
        inputs = self.inputs
        if self.device == "cpu" and not self.counted_atoms and self.projection is None:
            suits = interpolation.may_suit(
                inputs.count, self.sequences.block_size, inputs.dim, self.activation
            )
            if suits and (box := inputs.extent()) is not None:
                return box, inputs.scattered(8)
        return None

    @property
    def dtype(self) -> np.dtype[Any]:
        # A table costs too little to be worth any loss of precision, and fitted weights cancel.
        may_be_single = self.needs.keeps_draws and not self.counted_atoms
        return np.dtype(self.precision if may_be_single else np.float64)

    @property
    def projection(self) -> Array | None:
        """Other networks than the draws must be right outside the span of the inputs too."""
        return self.measure.projection if self.needs.keeps_draws else None

    @cached_property
    def block_rows(self) -> int:
        """Inputs to a block: enough to repay drawing the neurons again for each block."""
        limits = [2**21 / self.inputs.dim, 2**17 / self.measure.outputs.dim]
        limits += [2**23 / self.counted_atoms.count] if self.counted_atoms else []
        return max(16, power_of_two_below(min(limits), at_most=2**13))

    @property
    def block_count(self) -> int:
        return -(-self.inputs.count // self.block_rows)

    def rows(self, block: int) -> Array:
        start = block * self.block_rows
        return self.inputs.rows(start, min(start + self.block_rows, self.inputs.count))

    def evaluator(self, x: Array) -> Evaluator:
        projected = x if self.projection is None else x @ self.projection
        return Evaluator(projected, self.activation, self.dtype, self.device)

    @property
    def first_rows(self) -> Array:
        """A few inputs, for checks and timings."""
        return self.inputs.rows(0, min(16, self.inputs.count))

    def first_neurons(self) -> Neurons:
        """Likewise. They act on projected inputs, if the measure has a projection."""
        return self.measure.draw_in_span(self.sequences.source(0, 0, 1024))
