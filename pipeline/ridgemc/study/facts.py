"""What the driver keeps of a case while its problem is not in memory: bounds, sizes and costs."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ridgemc.arrays import Array, real_columns
from ridgemc.errors import InputError
from ridgemc.measures.base import Moments
from ridgemc.store.results import CaseIndex
from ridgemc.study.probe import INPUTS, NEURONS, Probe
from ridgemc.study.problem import Problem, Sizes
from ridgemc.study.workflow import Point

Result = TypeVar("Result")

_FINGERPRINT_NEURONS = 64


@dataclass(frozen=True)
class Facts:
    stored: dict[str, Any]  # the values that belong to the case as a whole, by variable
    sizes: Sizes
    moments: Moments
    bound_constant: float  # the Lipschitz bound is this over √N; NaN where its hypotheses fail
    draw_seconds: float  # for one neuron
    reference_seconds: float | None  # for one input; None if the reference is estimated

    def matches(self, fingerprint: float) -> bool:
        """Processors round differently, so this is a number with a tolerance and not a hash."""
        return not abs(self.stored["draw_fingerprint"] - fingerprint) > 1e-7

    def refutes_bound(self, weight_norms: Array, widths: Array) -> bool:
        """Whether trials have drawn weights far above any that the moments' estimate saw."""
        excess = widths * (weight_norms - 1.05 * self.moments.variation)
        return bool((excess > math.sqrt(self.moments.weight) * (512 + 10 * np.sqrt(widths))).any())


@dataclass(frozen=True)
class Prepared:
    """One case, without its arrays."""

    index: CaseIndex
    point: Point
    name: str
    facts: Facts
    outdated: str | None  # why the store, which has format 1, holds other numbers for it


def examine(problem: Problem, probe: Probe) -> Facts:
    measure, activation = problem.measure, problem.activation
    if not math.isfinite(measure.total_variation):
        raise InputError("measure: the total variation overflows")
    x = problem.inputs.rows(0, min(INPUTS, problem.inputs.count))
    reference, reference_seconds = measure.reference(x, activation), None
    if reference and not np.isfinite(reference.values).all():
        raise OverflowError
    if not measure.is_estimated:
        reference_seconds = _timed(lambda: measure.reference(x, activation))[1] / len(x)
    drawn, seconds = _timed(lambda: measure.draw_in_span(problem.sequences.source(0, 0, NEURONS)))
    stored = {
        "draw_fingerprint": _fingerprint(problem, x, reference and reference.values),
        "total_variation": measure.total_variation,
        "rounding_error": probe.rounding_error(problem.dtype),
        "input_dim": problem.inputs.dim,
        "input_count": problem.inputs.count,
        "deterministic": float(problem.sizes.trials_are_equal),
        "law": measure.law,
    }
    constant = _bound_constant(problem)
    return Facts(
        stored, problem.sizes, measure.moments, constant, seconds / len(drawn.c), reference_seconds
    )


def _timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """A second call: an import in the first would make jobs too long to keep on a kill."""
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def _bound_constant(problem: Problem) -> float:
    """V (4 |β(0)| + 8 Lip(β) R M). With unequal weights, root mean squares replace V and V M."""
    activation, moments = problem.activation, problem.measure.moments
    has_underflowed = moments.variation > 0 and moments.size < 1e-290
    if activation.is_complex or not problem.is_independent or has_underflowed:
        return math.nan
    radius = math.sqrt(problem.inputs.largest_square + 1)
    constant = 4 * abs(activation.at_zero) * math.sqrt(moments.weight)
    constant += 8 * activation.lipschitz * radius * math.sqrt(moments.size)
    return constant if math.isfinite(constant) else math.nan


def _fingerprint(problem: Problem, x: Array, reference: Array | None) -> float:
    """A number that changes with the first draws, as when NumPy's random streams do."""
    a, c, w = problem.sequences.first(0, _FINGERPRINT_NEURONS)
    features = problem.activation(x @ a.T + c)
    scale = float((abs(features) @ problem.measure.outputs.norms(w)).max()) / len(c)
    marks = [_mark(part, 1e-300) for part in (a, c, w, x)] + [_mark(features, 1e-6)]
    marks += [] if reference is None else [_mark(reference, 1e-4 * scale + 1e-300)]
    return sum(mark / (1 + number) for number, mark in enumerate(marks))


def _mark(values: Array, floor: float) -> float:
    """A number that follows the values' pattern and size, but ignores noise below `floor`."""
    flat = real_columns(values).ravel()
    size = float(abs(flat).sum()) + floor
    return float(np.cos(np.arange(flat.size)) @ flat) / size + math.log(size)
