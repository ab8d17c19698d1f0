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

STARTS = 16  # of each kind, sampled and fresh, that climb all the way
_SCREENED, _SCOUTS = 32768, 128  # fresh points, and the worst of them, which climb a little
_STEP = 1e-5  # of a coefficient, for a target's differences


@dataclass(frozen=True)
class Landscape:
    """‖f_N − f‖² as a function of the set's coefficients."""

    problem: Problem
    region: CompactSet
    neurons: Neurons
    bias: Array | float

    def peaks(
        self, fresh: Array, reference: Array, known: Array, count: int = STARTS
    ) -> tuple[Array, Array]:
        """The ends and heights of climbs from `known` points, and from so many fresh ones."""
        gaps = self._values(self.region.embed(fresh)) - reference
        worst_first = fresh[np.argsort(-self.problem.measure.outputs.squared_norms(gaps))]
        scout_count = max(count * (1 + (count > STARTS)), len(fresh) * _SCOUTS // _SCREENED)
        scouts, heights = self.climb(worst_first[:scout_count], steps=15)
        return self.climb(np.vstack([known, scouts[np.argsort(-heights)[:count]]]), steps=60)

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


def fresh_points(region: CompactSet, generator: np.random.Generator, count: int = 0) -> Array:
    """Screening finds narrow peaks in few dimensions. In many, only climbing gets anywhere."""
    fresh = region.draw(generator, count or max(STARTS, min(_SCREENED, 2**16 // region.dim)))
    # Errors grow outwards and uniform points avoid the boundary, so half are pushed onto it.
    fresh[::2] = region.project(fresh[::2] * generator.uniform(1, 4, (len(fresh[::2]), 1)))
    return np.unique(fresh, axis=0)  # or copies of one corner would take all the starts
