"""One case, ready to compute: everything that a task needs, and the sizes of its blocks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ridgemc.arrays import Array, power_of_two_below
from ridgemc.inputs import InputSet
from ridgemc.measures import Measure
from ridgemc.measures.discrete import Discrete
from ridgemc.measures.sequence import Sequences
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator

_TABLED_ATOMS = 2**16


@dataclass(frozen=True)
class Fitting:
    points: InputSet
    is_greedy: bool
    ridge: float
    pool: int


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
        # A table costs too little to be worth any loss of precision.
        return np.dtype(np.float64 if self.tabled else self.precision)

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

    @property
    def block_count(self) -> int:
        return -(-self.inputs.count // self.block_rows)

    def rows(self, block: int) -> Array:
        start = block * self.block_rows
        return self.inputs.rows(start, min(start + self.block_rows, self.inputs.count))

    def evaluator(self, x: Array) -> Evaluator:
        projected = x if self.projection is None else x @ self.projection
        return Evaluator(projected, self.activation, self.dtype, self.device)
