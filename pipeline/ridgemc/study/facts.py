"""What a look at a problem's first draws tells: bounds, scales, a fingerprint, and costs."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ridgemc.arrays import Array, real_columns
from ridgemc.errors import InputError
from ridgemc.study.problem import Problem

Result = TypeVar("Result")

_NEURONS, _INPUTS = 64, 16


@dataclass(frozen=True)
class Facts:
    bound_constant: float  # the Lipschitz bound is this over √N; NaN where its hypotheses fail
    rounding_error: float
    fingerprint: float
    draw_seconds: float  # for one neuron
    reference_seconds: float | None  # for one input; None if the reference is estimated

    def matches(self, fingerprint: float) -> bool:
        """Processors round differently, so this is a number with a tolerance and not a hash."""
        return not abs(self.fingerprint - fingerprint) > 1e-7


def examine(problem: Problem) -> Facts:
    measure, activation = problem.measure, problem.activation
    moments = measure.moments
    if not math.isfinite(moments.variation):
        raise InputError("measure: the total variation overflows")
    x = problem.inputs.rows(0, min(_INPUTS, problem.inputs.count))
    a, c, w = problem.sequences.first(0, _NEURONS)
    features = activation(x @ a.T + c)
    if not np.isfinite(features).all():
        raise InputError(
            f"activation: {activation.name} gives a NaN or an infinity on these inputs"
        )
    scale = float((abs(features) @ measure.outputs.norms(w)).max()) / _NEURONS

    reference, reference_seconds = _timed(lambda: measure.reference(x, activation))
    drawn, draw_seconds = _timed(lambda: measure.draw_in_span(problem.sequences.source(0, 0, 1024)))

    if not math.isfinite(scale * scale) or (reference and not np.isfinite(reference.values).all()):
        raise OverflowError

    marks = [_mark(part, 1e-300) for part in (a, c, w, x)] + [_mark(features, 1e-6)]
    marks += [] if reference is None else [_mark(reference.values, 1e-4 * scale + 1e-300)]
    return Facts(
        _bound_constant(problem),
        float(np.finfo(problem.dtype).eps) * scale,
        sum(mark / (1 + number) for number, mark in enumerate(marks)),
        draw_seconds / len(drawn.c),
        reference and reference_seconds / len(x),
    )


def _timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """The better of two times: an import or a pause would make jobs too long to keep on a kill."""
    seconds = math.inf
    for _ in range(2):
        started = time.perf_counter()
        result = work()
        seconds = min(seconds, time.perf_counter() - started)
    return result, seconds


def _bound_constant(problem: Problem) -> float:
    """V (4 |β(0)| + 8 Lip(β) R M). With unequal weights, root mean squares replace V and V M."""
    activation, moments = problem.activation, problem.measure.moments
    if activation.is_complex or not problem.is_independent:
        return math.nan
    radius = math.sqrt(problem.inputs.largest_square + 1)
    constant = 4 * abs(activation.at_zero) * math.sqrt(moments.weight)
    constant += 8 * activation.lipschitz * radius * math.sqrt(moments.size)
    return constant if math.isfinite(constant) else math.nan


def _mark(values: Array, floor: float) -> float:
    """A number that follows the values' pattern and size, but ignores noise below `floor`."""
    flat = real_columns(values).ravel()
    size = float(abs(flat).sum()) + floor
    return float(np.cos(np.arange(flat.size)) @ flat) / size + math.log(size)
