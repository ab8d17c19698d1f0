"""The steps of `refit` and `greedy`: targets, normal equations, and networks of each width."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ridgemc.arrays import Array
from ridgemc.measures.discrete import Discrete
from ridgemc.measures.estimates import reference_of
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling.least_squares import TILE, NormalEquations, Regression
from ridgemc.study.case import MAX_FITTED
from ridgemc.study.problem import Fitting, Problem

_BLOCK_ROWS, _MAX_GROUPS = 2048, 64

Targets = list[tuple[Array, Array]]  # blocks of points, and the reference there


@dataclass(frozen=True)
class Fitted:
    """The networks of one trial. Each uses the first neurons of `chosen`."""

    chosen: Neurons
    choices: Array  # their places in the pool
    weights: list[Array]
    biases: list[Array]  # on top of the measure's own

    def __iter__(self) -> Iterator[tuple[Neurons, Array]]:
        for v, bias in zip(self.weights, self.biases, strict=True):
            yield Neurons(self.chosen.a[: len(v)], self.chosen.c[: len(v)], v), bias


def pool_size(problem: Problem, width: int) -> tuple[int, bool]:
    """How many neurons enter the Gram matrix, and whether they are all the measure's atoms."""
    fitting, measure = _fitting(problem), problem.measure
    if not fitting.is_greedy:
        return -(-width // TILE) * TILE, False
    if isinstance(measure, Discrete) and measure.count <= MAX_FITTED:
        return measure.count, True
    return fitting.pool, False


def groups(problem: Problem) -> list[range]:
    """The fitting points that each task takes. This order of addition depends on the case alone."""
    count = _fitting(problem).points.count
    step = _BLOCK_ROWS * -(-count // (_BLOCK_ROWS * _MAX_GROUPS))
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


def targets(problem: Problem, group: range) -> Targets:
    points = _fitting(problem).points
    blocks = (points.rows(top, min(top + _BLOCK_ROWS, group.stop)) for top in group[::_BLOCK_ROWS])
    return [(x, reference_of(problem.measure, x, problem.activation).values) for x in blocks]


def equations(problem: Problem, trial: int, width: int, group: Targets) -> NormalEquations:
    a, c, _ = _pool(problem, trial, width)
    # Always in float64: a Gram matrix squares the condition number.
    features = ((Evaluator(x, problem.activation).features(a, c), y) for x, y in group)
    return reduce(add, (NormalEquations.of(*each) for each in features))


def solve(
    problem: Problem,
    trial: int,
    widths: Sequence[int],
    total: NormalEquations,
    begun: Sequence[int],
) -> Fitted:
    """Greedy repeats the choices in `begun`, which another processor might not make again."""
    fitting, measure = _fitting(problem), problem.measure
    pool = _pool(problem, trial, widths[-1])
    # A layer that has an output bias keeps one, and gets it fitted for free.
    regression = Regression(total, fitting.ridge, intercept=measure.bias is not None)
    choices = np.arange(min(widths[-1], len(pool.c)))
    if fitting.is_greedy:
        choices = regression.select(len(choices), measure.outputs.weights, begun)
    weights, biases = zip(*(regression.solve(choices[:width]) for width in widths), strict=True)
    return Fitted(pool.take(choices), choices, list(weights), list(biases))


def _pool(problem: Problem, trial: int, width: int) -> Neurons:
    size, is_every_atom = pool_size(problem, width)
    if is_every_atom and isinstance(problem.measure, Discrete):
        return problem.measure.atoms(np.arange(size))
    return problem.sequences.first(trial, size)


def _fitting(problem: Problem) -> Fitting:
    assert problem.fitting is not None
    return problem.fitting
