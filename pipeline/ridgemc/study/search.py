"""Search the whole compact set for a network's worst input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ridgemc.arrays import Array
from ridgemc.inputs.generated import Box
from ridgemc.measures.estimates import reference_of
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.gradients import gradient
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling.ascent import ascend
from ridgemc.sampling.streams import Purpose, Stream
from ridgemc.study.problem import Problem

_STARTS, _SCREENED = (
    16,
    1024,
)  # starts of each kind, and the fresh points that they are the worst of


@dataclass(frozen=True)
class Worst:
    """For each width, the inputs with the largest errors, worst first: (widths, starts)."""

    squares: Array
    indices: Array

    @classmethod
    def of(cls, squares: Array, indices: Array) -> Worst:
        order = np.argsort(-squares, axis=1, kind="stable")[:, :_STARTS]
        indices = np.broadcast_to(indices, squares.shape)
        return cls(np.take_along_axis(squares, order, 1), np.take_along_axis(indices, order, 1))

    def __add__(self, later: Worst) -> Worst:
        return Worst.of(
            np.hstack([self.squares, later.squares]), np.hstack([self.indices, later.indices])
        )


def search(
    problem: Problem, trial: int, networks: Sequence[tuple[Neurons, Array | float]], worst: Worst
) -> tuple[Array, Array]:
    """For each network and its bias, the largest error found and the input that has it."""
    box = problem.inputs
    assert isinstance(box, Box)
    generator = Stream(problem.sequences.stream.seed, (Purpose.SEARCH, trial)).generator()
    fresh = box.draw(generator, max(_STARTS, min(_SCREENED, 2**20 // box.dim)))
    # Errors grow outwards and uniform points avoid the boundary, so half are pushed onto it.
    fresh[::2] = box.nearest(fresh[::2] * generator.uniform(1, 4, (len(fresh[::2]), 1)))
    wanted = np.unique(worst.indices)
    sampled = np.concatenate([box.coefficients(index, index + 1) for index in wanted])

    errors, inputs = [], []
    for (neurons, bias), squares, indices in zip(
        networks, worst.squares, worst.indices, strict=True
    ):
        landscape = _Landscape(problem, box, neurons, bias)
        promising = np.argsort(-landscape.heights(fresh))[:_STARTS]
        starts = np.vstack([sampled[np.searchsorted(wanted, indices)], fresh[promising]])
        ends, heights = ascend(landscape.heights_and_gradients, box.nearest, starts)
        # The sampled error came by another route, and may be the larger by a rounding error.
        errors.append(np.sqrt(max(heights.max(), squares[0])))
        inputs.append(box.embed(ends[heights.argmax()]))
    return np.array(errors), np.array(inputs)


@dataclass(frozen=True)
class _Landscape:
    """‖f_N − f‖² as a function of the set's coefficients."""

    problem: Problem
    box: Box
    neurons: Neurons
    bias: Array | float

    def heights(self, coefficients: Array) -> Array:
        return self.problem.measure.outputs.squared_norms(
            self._errors(self.box.embed(coefficients))
        )

    def heights_and_gradients(self, coefficients: Array) -> tuple[Array, Array]:
        measure, activation = self.problem.measure, self.problem.activation
        x = self.box.embed(coefficients)
        errors, weights = self._errors(x), measure.outputs.weights
        covectors = errors.conj() if weights is None else errors.conj() * weights
        gradients = gradient(self.neurons, activation, x, covectors)
        gradients -= measure.reference_gradient(x, activation, covectors)
        return measure.outputs.squared_norms(errors), self.box.pull_back(gradients)

    def _errors(self, x: Array) -> Array:
        measure, activation = self.problem.measure, self.problem.activation
        values = Evaluator(x, activation).values(self.neurons) + self.bias
        return np.asarray(values - reference_of(measure, x, activation).values)
