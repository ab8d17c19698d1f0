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
from ridgemc.sampling.least_squares import (
    LEAST_RIDGE,
    NormalEquations,
    Points,
    penalties,
    with_zeros,
)
from ridgemc.sampling.regression import Fit, Regression
from ridgemc.sampling.ridge import refined, validated
from ridgemc.sampling.selection import select
from ridgemc.sampling.triangular import TILE, padded
from ridgemc.study.problem import Fitting, Problem

_BLOCK_ROWS, _MAX_GROUPS = 2048, 64
_SELECTION_RIDGE = 1e-10  # one for all widths, so that their neurons are nested

Block = tuple[Array, Array]  # points, and the reference there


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


def groups(problem: Problem) -> list[range]:
    """The fitting points that each task takes. This order of addition depends on the case alone."""
    count = _fitting(problem).points.count
    step = _BLOCK_ROWS * -(-count // (_BLOCK_ROWS * _MAX_GROUPS))
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


def targets(problem: Problem, group: range) -> list[Block]:
    points, scales = _fitting(problem).points, _output_scales(problem)
    blocks = (points.rows(top, min(top + _BLOCK_ROWS, group.stop)) for top in group[::_BLOCK_ROWS])
    return [
        (x, reference_of(problem.measure, x, problem.activation).values * scales) for x in blocks
    ]


def equations(problem: Problem, trial: int, width: int, group: list[Block]) -> NormalEquations:
    pool = _pool(problem, trial, width)
    return reduce(add, (NormalEquations.of(_seen_by(problem, pool, block)) for block in group))


def solve(
    problem: Problem,
    trial: int,
    widths: Sequence[int],
    total: NormalEquations,
    groups: list[list[Block]],
    begun: Sequence[int],
) -> Fitted:
    """Greedy repeats the choices in `begun`, which another processor might not make again."""
    fitting, pool = _fitting(problem), _pool(problem, trial, widths[-1])
    units = _lengths(problem, pool) ** problem.activation.degree * _output_scales(problem)
    blocks = [block for group in groups for block in group]
    own, validation = pool.v * units, _validation(problem, pool, blocks)
    # Of the neurons that every list of widths has in its pool.
    energy = float(total.energies[: fitting.pool or TILE].mean()) or 1.0
    counts = [min(width, len(own)) for width in widths]
    choices = np.arange(counts[-1])
    if fitting.pool:
        choices = _selected(problem, total, validation, own, energy, counts[-1], begun)
        size = padded(len(choices))
        total, pool, own = (
            total.take(choices, size),
            pool.take(choices),
            with_zeros(own[choices], size),
        )
        validation = validation._replace(features=with_zeros(validation.features[choices], size))
    regression = Regression(total, validation, own, energy, _has_bias(problem))
    fits = _fits(problem, regression, pool, counts, blocks)
    weights = [fits[count].weights / units[choices[:count]] for count in counts]
    biases = [fits[count].bias / _output_scales(problem) for count in counts]
    return Fitted(pool.take(slice(len(choices))), choices, weights, biases)


def _selected(
    problem: Problem,
    total: NormalEquations,
    validation: Points,
    own: Array,
    energy: float,
    count: int,
    begun: Sequence[int],
) -> Array:
    ridge, centre = _fitting(problem).ridge, np.zeros_like(own)
    if ridge is None:
        # Points that helped to choose the neurons would flatter a small ridge.
        total -= NormalEquations.of(validation)
        ridge, centre = _SELECTION_RIDGE, own * _own_share(problem, len(own))
    lambdas = penalties(ridge, total.energies, energy)
    return select(total, count, lambdas, centre, _has_bias(problem), begun)


def _fits(
    problem: Problem,
    regression: Regression,
    neurons: Neurons,
    widths: list[int],
    blocks: list[Block],
) -> dict[int, Fit]:
    fitting = _fitting(problem)
    if fitting.ridge is None:
        fits = validated(regression, {width: _own_share(problem, width) for width in widths})
    else:
        fits = dict(regression.fits(fitting.ridge, dict.fromkeys(widths, 0)))
    if (fitting.ridge or 0) >= LEAST_RIDGE or problem.measure.is_estimated:
        return fits
    return fits | refined(regression, fits, lambda: (_seen_by(problem, neurons, b) for b in blocks))


def _own_share(problem: Problem, width: int) -> float:
    """An atom has its own weight, and a network of draws takes their mean."""
    return 1 if _fitting(problem).is_every_atom else 1 / width


def _has_bias(problem: Problem) -> bool:
    """A layer that has an output bias keeps one, and gets it fitted for free."""
    return problem.measure.bias is not None


def _validation(problem: Problem, neurons: Neurons, blocks: list[Block]) -> Points:
    rows, repeats = _fitting(problem).validation
    numbers, places = np.divmod(rows, _BLOCK_ROWS)
    parts = [
        [each[places[numbers == number]] for each in block] for number, block in enumerate(blocks)
    ]
    x, y = map(np.concatenate, zip(*parts, strict=True))
    return _seen_by(problem, neurons, (x, y))._replace(repeats=repeats)


def _output_scales(problem: Problem) -> Array | float:
    """In these units, the outputs' norm is the plain one."""
    weights = problem.measure.outputs.weights
    return 1.0 if weights is None else np.sqrt(weights)


def _seen_by(problem: Problem, neurons: Neurons, block: Block) -> Points:
    (x, y), (a, c, _), lengths = block, neurons, _lengths(problem, neurons)
    return Points(Evaluator(x, problem.activation).features(a / lengths, c / lengths[:, 0]), y)


def _lengths(problem: Problem, neurons: Neurons) -> Array:
    """‖(a, c)‖ where β is homogeneous, so that rescaling a ReLU neuron changes nothing; or else 1.

    Scaling by the size of a neuron's values would let one that rarely fires take a huge weight.
    """
    lengths = np.hypot(problem.measure.inputs.dual.norms(neurons.a), neurons.c)
    return np.where(lengths * problem.activation.degree, lengths, 1)[:, None]


def _pool(problem: Problem, trial: int, width: int) -> Neurons:
    size = problem.sizes.gram_size(width)
    if _fitting(problem).is_every_atom and isinstance(problem.measure, Discrete):
        return problem.measure.atoms(np.arange(size))
    return problem.sequences.first(trial, size)


def _fitting(problem: Problem) -> Fitting:
    assert problem.fitting is not None
    return problem.fitting
