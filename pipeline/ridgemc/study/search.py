"""Search the whole compact set for a network's worst input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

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

_STARTS = 16  # of each kind, sampled and fresh, that climb all the way
_SCREENED, _SCOUTS = 32768, 128  # fresh points, and the worst of them, which climb a little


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
    # Screening finds narrow peaks in few dimensions. In many, only climbing gets anywhere.
    fresh = box.draw(generator, max(_STARTS, min(_SCREENED, 2**16 // box.dim)))
    # Errors grow outwards and uniform points avoid the boundary, so half are pushed onto it.
    fresh[::2] = box.nearest(fresh[::2] * generator.uniform(1, 4, (len(fresh[::2]), 1)))
    fresh = np.unique(fresh, axis=0)  # or copies of one corner would take all the starts
    x = box.embed(fresh)
    fresh_points = x, reference_of(problem.measure, x, problem.activation).values
    scout_count = max(_STARTS, len(fresh) * _SCOUTS // _SCREENED)
    wanted = np.unique(worst.indices)
    sampled = np.concatenate([box.coefficients(index, index + 1) for index in wanted])

    errors, inputs = [], []
    for (neurons, bias), squares, indices in zip(
        networks, worst.squares, worst.indices, strict=True
    ):
        landscape = _Landscape(problem, box, neurons, bias)
        climb = partial(ascend, landscape.heights_and_gradients, box.nearest)
        screened = landscape.heights(*fresh_points)
        scouts, heights = climb(fresh[np.argsort(-screened)[:scout_count]], steps=15)
        promising = scouts[np.argsort(-heights)[:_STARTS]]
        ends, heights = climb(
            np.vstack([sampled[np.searchsorted(wanted, indices)], promising]), steps=60
        )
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

    def heights(self, x: Array, reference: Array) -> Array:
        return self.problem.measure.outputs.squared_norms(self._values(x) - reference)

    def heights_and_gradients(self, coefficients: Array) -> tuple[Array, Array]:
        measure, activation = self.problem.measure, self.problem.activation
        x, weights = self.box.embed(coefficients), measure.outputs.weights
        errors = self._values(x) - reference_of(measure, x, activation).values
        covectors = errors.conj() if weights is None else errors.conj() * weights
        gradients = gradient(self.neurons, activation, x, covectors)
        gradients -= measure.reference_gradient(x, activation, covectors)
        return measure.outputs.squared_norms(errors), self.box.pull_back(gradients)

    def _values(self, x: Array) -> Array:
        return np.asarray(Evaluator(x, self.problem.activation).values(self.neurons) + self.bias)
