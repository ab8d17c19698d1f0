"""A block of inputs with its reference values, which serves a whole batch of trials."""

from __future__ import annotations

import numpy as np

from ridgemc.arrays import Array
from ridgemc.measures.base import Reference
from ridgemc.measures.estimates import reference_of
from ridgemc.study.problem import Problem
from ridgemc.study.tally import Tally


class Block:
    def __init__(self, problem: Problem, index: int) -> None:
        measure, x = problem.measure, problem.rows(index)
        self.evaluator = problem.evaluator(x)
        self._outputs = measure.outputs
        if atoms := problem.tabled:
            self.table = atoms.features(self.evaluator)
            self._outputs = atoms.weighed_outputs(self.table)
            reference = Reference(atoms.weigh(self.table, np.ones((1, atoms.count)))[0])
        else:
            reference = reference_of(measure, x, problem.activation)
        self._reference = reference.values
        error = reference.error + measure.moments.scale_error * self._outputs.norms(
            reference.values
        )
        whole = reference.values if measure.bias is None else reference.values + measure.bias
        self._reference_squares = np.array([self._outputs.squared_norms(whole), error**2])

    def measured(
        self, values: Array, weight_norms: Array | float, signed: Array | None = None
    ) -> tuple[Array, Tally]:
        """The squared errors and the tally of networks with these values (widths, M, m).

        Like the reference's, the values leave out the measure's bias.
        """
        squares = self._outputs.squared_norms(values - self._reference)
        largest = 0.0 if signed is None else self._outputs.squared_norms(signed).max(axis=1)
        return squares, Tally.of(squares, self._reference_squares, largest, weight_norms)
