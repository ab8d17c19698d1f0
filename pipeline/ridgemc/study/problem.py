"""One case, ready to compute: everything that a task needs, and the sizes of its blocks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ridgemc.arrays import Array, power_of_two_below
from ridgemc.inputs import InputSet
from ridgemc.measures import Measure
from ridgemc.measures.discrete import Discrete
from ridgemc.measures.sequence import Sequences
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.sampling.triangular import TILE

_TABLED_ATOMS = 2**16


class ValidationPoints(NamedTuple):
    rows: Array  # rising places among the fitting points, no two of them equal
    repeats: Array  # how often each is among the fitting points


@dataclass(frozen=True)
class Fitting:
    points: InputSet
    validation: ValidationPoints
    ridge: float | None  # None to choose it by validation
    pool: int | None  # how many neurons greedy chooses among; None for refit
    is_every_atom: bool  # whether these are all the measure's atoms, rather than draws


@dataclass(frozen=True)
class Sizes:
    """What scheduling needs of a problem."""

    inputs: int
    dim: int
    outputs: int
    span: int | None  # the dimension in which neurons are drawn, if inputs are projected
    block_rows: int
    block_neurons: int
    tabled_atoms: int
    estimate_draws: int
    fit_points: int
    pool: int | None
    trials_are_equal: bool  # greedy draws nothing when its pool is all the atoms
    searches: bool
    signs: bool

    @property
    def block_count(self) -> int:
        return -(-self.inputs // self.block_rows)

    def gram_size(self, width: int) -> int:
        return self.pool or -(-width // TILE) * TILE


@dataclass(frozen=True)
class Problem:
    """Block sizes depend on the case alone, so stored bits do not depend on how work is shared."""

    sequences: Sequences
    inputs: InputSet
    activation: Activation
    precision: str = "float64"
    device: str = "cpu"
    fitting: Fitting | None = None
    searches: bool = False
    signs: bool = False  # whether to evaluate each network with random signs too

    @property
    def measure(self) -> Measure:
        return self.sequences.measure

    @property
    def is_independent(self) -> bool:
        """Whether the neurons and their weights are independent draws, as the bounds assume."""
        return self.sequences.sampler == "iid" and self.fitting is None

    @cached_property
    def tabled(self) -> Discrete | None:
        """The measure, if trials can share one table of its atoms' features, and merely count."""
        measure = self.measure
        is_plain = not (self.fitting or self.signs) and self.device == "cpu"
        # The more atoms, the fewer inputs share a block's draws, so cheap atoms do not repay it.
        most = min(_TABLED_ATOMS, 256 * (measure.inputs.dim + measure.outputs.dim))
        if is_plain and isinstance(measure, Discrete) and measure.count <= most:
            return measure
        return None

    @property
    def dtype(self) -> np.dtype[Any]:
        # A table costs too little to be worth any loss of precision, and fitted weights cancel.
        return np.dtype(np.float64 if self.tabled or self.fitting else self.precision)

    @property
    def projection(self) -> Array | None:
        """Fitted networks must be right outside the span of the inputs too."""
        return None if self.fitting else self.measure.projection

    @cached_property
    def block_rows(self) -> int:
        """Inputs to a block: enough to repay drawing the neurons again for each block."""
        limits = [2**21 / self.inputs.dim, 2**17 / self.measure.outputs.dim]
        limits += [2**23 / self.tabled.count] if self.tabled else []
        return max(16, power_of_two_below(min(limits), at_most=2**13))

    @cached_property
    def sizes(self) -> Sizes:
        fitting = self.fitting
        return Sizes(
            inputs=self.inputs.count,
            dim=self.inputs.dim,
            outputs=self.measure.outputs.dim,
            span=None if self.projection is None else self.projection.shape[1],
            block_rows=self.block_rows,
            block_neurons=self.sequences.block_size,
            tabled_atoms=self.tabled.count if self.tabled else 0,
            estimate_draws=self.measure.estimate_draws,
            fit_points=fitting.points.count if fitting else 0,
            pool=fitting.pool if fitting else None,
            trials_are_equal=bool(fitting and fitting.is_every_atom),
            searches=self.searches,
            signs=self.signs,
        )

    def rows(self, block: int) -> Array:
        start = block * self.block_rows
        return self.inputs.rows(start, min(start + self.block_rows, self.inputs.count))

    def evaluator(self, x: Array) -> Evaluator:
        projected = x if self.projection is None else x @ self.projection
        return Evaluator(projected, self.activation, self.dtype, self.device)
