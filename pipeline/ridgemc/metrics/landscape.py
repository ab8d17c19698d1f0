"""A network's error over a whole set, to climb on."""

from dataclasses import dataclass

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.inputs import CompactSet
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.gradients import difference_gradient, gradient
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.ascent import ascend
from ridgemc.problems.problem import Problem

_STEP = 1e-5  # of a coefficient, for a target's differences


@dataclass(frozen=True)
class Landscape:
    """‖f_N − f‖² as a function of the set's coefficients."""

    problem: Problem
    region: CompactSet
    neurons: Neurons
    bias: Array | float

    def heights(self, x: Array, reference: Array) -> Array:
        return self.problem.measure.outputs.squared_norms(self._values(x) - reference)

    def errors(self, x: Array) -> Array:
        return np.asarray(self._values(x) - self.problem.function(x))

    def climb(self, starts: Array, steps: int) -> tuple[Array, Array]:
        """Where each start ends, and how high."""
        return ascend(self._heights_and_gradients, self.region.project, starts, steps)

    def _heights_and_gradients(self, coefficients: Array) -> tuple[Array, Array]:
        measure, activation = self.problem.measure, self.problem.activation
        x, weights = self.region.embed(coefficients), measure.outputs.weights
        errors = self.errors(x)
        covectors = errors.conj() if weights is None else errors.conj() * weights
        gradients = gradient(self.neurons, activation, x, covectors)
        if not self.problem.target:
            gradients -= measure.reference_gradient(x, activation, covectors)
        gradients = self.region.pull_back(gradients)
        if self.problem.target:  # from just inside, since it may have no values outside the set
            inside = coefficients * (1 - 2 * _STEP)
            gradients -= difference_gradient(self._target, inside, covectors, _STEP)
        return measure.outputs.squared_norms(errors), gradients

    def _target(self, coefficients: Array) -> Array:
        return self.problem.function(self.region.embed(coefficients))

    def _values(self, x: Array) -> Array:
        return np.asarray(Evaluator(x, self.problem.activation).values(self.neurons) + self.bias)
