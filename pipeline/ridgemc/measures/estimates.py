"""Moments and references of measures that have no formula for them.

Both come from independently scrambled Sobol' nets, which are streams apart from any trial's.
Their spread gives the error.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array, real_columns
from ridgemc.errors import InputError
from ridgemc.measures.base import Measure, Moments, Reference
from ridgemc.measures.sequence import Sequences
from ridgemc.networks.activations import Activation
from ridgemc.networks.cores import on_all_cores
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling.sobol import Sobol
from ridgemc.sampling.streams import Purpose, Stream

_NETS = 8
_FEWEST_DRAWS = 2**13  # for moments
_FEWEST_EFFECTIVE = 100  # draws that share a mean, for it to be known to a tenth


def reference_of(measure: Measure, x: Array, activation: Activation) -> Reference:
    """The measure's own reference if it has one, and otherwise an estimate."""
    if (known := measure.reference(x, activation)) is not None:
        return known
    return _estimate(measure, x, activation, lambda work, nets: list(map(work, nets)))


def check_reference(
    measure: Measure, inputs: Callable[[], Array], activation: Activation, where: str
) -> None:
    """Refuse a user's reference that draws from the measure contradict. `where` names `inputs`."""
    for part, beta in measure.unproved_parts(activation):
        x = inputs()
        claimed, estimate = (
            reference_of(part, x, beta).values,
            _estimate(part, x, beta, on_all_cores),
        )
        a, c, w = _nets(part.for_qmc(), 0).first(0, 1024)
        largest = (abs(beta(x @ a.T + c)) * part.outputs.norms(w)).max(axis=1)
        largest[largest == 0] = largest.max() or part.total_variation  # where neurons rarely fire
        # Eight nets judge their own error roughly, and can all agree on a step that they misplace.
        allowed = 20 * estimate.error + (8 * _NETS / part.estimate_draws + 1e-6) * largest
        allowed += 2e-5 * part.outputs.norms(claimed).max()
        gaps = part.outputs.norms(claimed - estimate.values)
        if (gaps > allowed).any():
            worst = int((gaps - allowed).argmax())
            theirs, ours = (
                np.array2string(each[worst].squeeze(), precision=5, threshold=4)
                for each in (claimed, estimate.values)
            )
            raise InputError(
                f"reference is not this measure's integral under {beta.name}: at one of the "
                f"{where} it is {theirs}, but {part.estimate_draws:,} draws give {ours}; correct "
                "it, leave it out, or raise estimate_draws if γ has a narrow peak"
            )


def _estimate(
    measure: Measure, x: Array, activation: Activation, spread: Callable[..., list[Array]]
) -> Reference:
    """`spread` maps a function over the nets: a task has one core, and a check has them all."""
    nets, width = _nets(measure.for_qmc(), 0), measure.estimate_draws // _NETS
    evaluator = Evaluator(x, activation)

    @np.errstate(all="ignore")
    def total(net: int) -> Array:
        return np.asarray(sum(map(evaluator.values, nets.blocks(net, width))))

    estimates = np.array(spread(total, range(_NETS))) / width
    mean = estimates.mean(axis=0)
    variance = measure.outputs.squared_norms(estimates - mean).sum(axis=0) / (_NETS - 1)
    return Reference(mean, np.sqrt(variance / _NETS))


class Draws(NamedTuple):
    """Many, with a row for each net."""

    weights: Array  # ‖w‖
    sizes: Array  # ‖a‖² + c²
    sketch: float

    @classmethod
    def of(cls, measure: Measure, count: int) -> "Draws":
        nets, dual = _nets(measure, 1), measure.inputs.dual

        @np.errstate(all="ignore")
        def of_net(net: int) -> Array:
            columns = []
            for a, c, w in nets.blocks(net, count // _NETS):
                parts = real_columns(w)
                mixed = parts @ np.cos(np.arange(parts.shape[1])) * (2 + np.tanh(a[:, 0] + c))
                columns.append([measure.outputs.norms(w), dual.squared_norms(a) + c * c, mixed])
            return np.hstack(columns)

        weights, sizes, mixed = np.stack(on_all_cores(of_net, range(_NETS)), axis=1)
        return cls(weights, sizes, float(mixed.sum() / (weights.sum() or 1)))


def base_moments(measure: Measure, count: int) -> Moments:
    weights, sizes, sketch = Draws.of(measure, max(_FEWEST_DRAWS, count))
    # V sets the shares of a sum's parts, so it is part of what a seed means. That of the first
    # draws stands unless all of them contradict it.
    first, whole = weights[:, : max(_FEWEST_DRAWS, count // 32) // _NETS].mean(), weights.mean()
    variation = float(first if math.isclose(first, whole, rel_tol=0.03) else whole)
    with np.errstate(all="ignore"):
        return Moments(variation, _mean(weights**2), _mean(weights**2 * sizes), sketch=sketch)


def polar_moments(draws: Draws) -> Moments:
    """The moments that the same Γ has when it is drawn from |Γ|."""
    weights, sizes, sketch = draws
    variation = float(weights.mean())
    if not variation:
        return Moments(0.0, 0.0, 0.0)
    error = float(weights.mean(axis=1).std(ddof=1)) / math.sqrt(_NETS)
    moments = Moments.polar(variation, _mean(weights * sizes) / variation)
    return moments._replace(scale_error=error / variation, sketch=sketch)


def resampled(measure: Measure, count: int) -> Neurons:
    """About `count` neurons, picked from `estimate_draws` draws in proportion to their weights.

    They act on projected inputs. Their own weights (n, 1) are sizes, with mean V.
    """
    nets, width = _nets(measure, 1), max(_FEWEST_DRAWS, measure.estimate_draws) // _NETS
    starts = range(0, width, nets.block_size)
    each, picks = math.ceil(count / (_NETS * len(starts))), []
    for net, start in product(range(_NETS), starts):
        a, c, w = measure.draw_in_span(nets.source(net, start, width))
        totals = measure.outputs.norms(w).cumsum()
        rows = totals.searchsorted((np.arange(each) + 0.5) / each * totals[-1])
        picks.append((a[rows], c[rows], np.full((each, 1), totals[-1])))
    a, c, w = map(np.concatenate, zip(*picks, strict=True))
    shares = w / w.mean() if w.any() else w + 1  # a sum's draws can miss a peak that its part saw
    return Neurons(a, c, shares * measure.total_variation)


def _nets(measure: Measure, use: int) -> Sequences:
    return Sequences(measure, Sobol, Stream(0, (Purpose.ESTIMATES, use)))


def _mean(values: Array) -> float:
    """The mean, or infinity if few draws make up most of it, or its tail is too heavy for one.

    A sample mean is always finite, so this asks Hill's estimator. A tail like t^−k has a mean
    only if k > 1, and the threshold leaves room for the estimator's noise.
    """
    positive = np.sort(values[values > 0])
    if not positive.size:
        return 0.0
    tail = np.log(positive[-min(256, 1 + len(positive) // 32) :])
    is_heavy = len(tail) > 16 and 1.25 * np.mean(tail[1:] - tail[0]) > 1
    shares = positive / positive.sum()
    return (
        math.inf
        if is_heavy or not shares @ shares < 1 / _FEWEST_EFFECTIVE
        else float(values.mean())
    )
