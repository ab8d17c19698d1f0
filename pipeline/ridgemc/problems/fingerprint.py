"""Numbers that change with what a problem computes, whatever the cause."""

import math

import numpy as np

from ridgemc.common.arrays import Array, real_columns
from ridgemc.problems.problem import Problem

_NEURONS = 64


def of_first_draws(problem: Problem) -> float:
    """It changes with NumPy's random streams too."""
    x, measure = problem.first_rows, problem.measure
    a, c, w = problem.sequences.first(0, _NEURONS)
    features = problem.activation(x @ a.T + c)
    scale = float((abs(features) @ measure.outputs.norms(w)).max()) / _NEURONS
    marks = [_mark(part, 1e-300) for part in (a, c, w, x)] + [_mark(features, 1e-6)]
    if reference := measure.reference(x, problem.activation):
        if not np.isfinite(reference.values).all():
            raise OverflowError
        marks.append(_mark(reference.values, 1e-4 * scale + 1e-300))
    return sum(mark / (1 + number) for number, mark in enumerate(marks))


def of_users_functions(problem: Problem, arguments: Array) -> float:
    """Over all the draws behind a density's moments, and over an activation's whole range."""
    mark = problem.measure.moments.sketch
    if problem.target:
        mark += _mark(problem.target.examples, 1e-300)
        arguments = np.array(4)  # which must not change once Γ is computed
    if problem.activation.built_in:
        return mark
    values = problem.activation(np.linspace(-2, 2, 1001)[None] * abs(arguments).max())
    return mark + _mark(np.nan_to_num(values, posinf=0, neginf=0), 1e-300)


def differ(first: Array | float, second: float) -> bool:
    """Processors round differently, so a fingerprint has a tolerance, where a hash would not."""
    return abs(float(first) - second) > 1e-7


def _mark(values: Array, floor: float) -> float:
    """A number that follows the values' pattern and size, but ignores noise below `floor`."""
    flat = real_columns(values).ravel()
    size = float(abs(flat).sum()) + floor
    return float(np.cos(np.arange(flat.size)) @ flat) / size + math.log(size)
