"""A block of inputs with its reference values, and how some networks do on it."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.measures.base import Reference
from ridgemc.measures.estimates import reference_of
from ridgemc.problems.problem import Problem


class Errors(NamedTuple):
    """Of some widths of one trial, on one block of M inputs. This is what metrics see."""

    block: Block
    squares: Array  # ‖f_N(x) − f(x)‖²: (widths, M)
    weight_norms: Array  # Σ ‖v_j‖: (widths)
    signed_squares: Array | None  # ‖Σ ε_j v_j β_j(x)‖², where a metric needs it: (widths, M)


class Block:
    """It serves a whole group of trials."""

    def __init__(self, problem: Problem, index: int) -> None:
        measure, x = problem.measure, problem.rows(index)
        self.first_row, self.evaluator = index * problem.block_rows, problem.evaluator(x)
        self._outputs = measure.outputs
        if atoms := problem.counted_atoms:
            self.table = atoms.features(self.evaluator)
            self._outputs = atoms.weighed_outputs(self.table)
            reference = Reference(atoms.weigh(self.table, np.ones((1, atoms.count)))[0])
        else:
            reference = reference_of(measure, x, problem.activation)
        self._reference = self._integral = values = reference.values
        error = reference.error + measure.moments.scale_error * self._outputs.norms(values)
        if problem.target:
            self._reference = values = problem.values(problem.inputs, self.first_row, x)
            self._typical, error = problem.target.examples[0] - measure.bias, 0 * error
        whole = values if measure.bias is None else values + measure.bias
        # ‖f(x)‖², and the square of the reference's own error: (2, M).
        self.reference_squares = np.array([self._outputs.squared_norms(whole), error**2])

    @cached_property
    def reference_totals(self) -> Array:
        """The two sums of `reference_squares`, and then their two maxima."""
        return np.append(self.reference_squares.sum(axis=1), self.reference_squares.max(axis=1))

    @cached_property
    def target_totals(self) -> dict[str, Array]:
        """Of a target's squared distances from Γ's integral, and its values less a typical one."""
        distances = self._outputs.squared_norms(self._integral - self._reference)
        values = self._reference - self._typical
        sums = {"distances": distances, "values": values}
        sums["squares"] = self._outputs.squared_norms(values)
        return {"largest": distances.max()} | {name: each.sum(0) for name, each in sums.items()}

    def errors(self, values: Array, weight_norms: Array, signed: Array | None = None) -> Errors:
        """Of networks with these values (widths, M, m), which leave out the measure's bias."""
        squares = self._outputs.squared_norms
        signed_squares = None if signed is None else squares(signed)
        arrays = squares(values - self._reference), weight_norms, signed_squares
        for array in arrays:
            if array is not None:
                array.flags.writeable = False  # all metrics share it
        return Errors(self, *arrays)
