"""Moments and references of measures that have no formula for them.

Both come from independently scrambled Sobol' nets, which are streams apart from any trial's.
Their spread gives the error.
"""

import math

import numpy as np

from ridgemc.arrays import Array
from ridgemc.measures.base import Measure, Moments, Reference
from ridgemc.measures.sequence import Sequences
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.sampling.streams import Purpose, Stream

_NETS = 8


def reference_of(measure: Measure, x: Array, activation: Activation) -> Reference:
    """The measure's own reference if it has one, and otherwise an estimate."""
    if (known := measure.reference(x, activation)) is not None:
        return known
    nets, width = _nets(measure.for_nets(), 0), measure.estimate_draws // _NETS
    evaluator = Evaluator(x, activation)
    sums = [sum(map(evaluator.values, nets.blocks(net, width))) for net in range(_NETS)]
    estimates = np.array(sums) / width
    mean = estimates.mean(axis=0)
    variance = measure.outputs.squared_norms(estimates - mean).sum(axis=0) / (_NETS - 1)
    return Reference(mean, np.sqrt(variance / _NETS))


def weights_and_sizes(measure: Measure, draws: int) -> tuple[Array, Array]:
    """‖w‖ and ‖a‖² + c² of many draws, with a row for each net."""
    nets = _nets(measure, 1)
    pairs = [
        (measure.outputs.norms(w), measure.inputs.dual.squared_norms(a) + c * c)
        for net in range(_NETS)
        for a, c, w in nets.blocks(net, draws // _NETS)
    ]
    weights, sizes = (np.concatenate(each).reshape(_NETS, -1) for each in zip(*pairs, strict=True))
    return weights, sizes


def base_moments(weights: Array, sizes: Array) -> Moments:
    return Moments(float(weights.mean()), _mean(weights**2), _mean(weights**2 * sizes))


def polar_moments(weights: Array, sizes: Array) -> Moments:
    """The moments that the same Γ has when it is drawn from |Γ|."""
    variation = float(weights.mean())
    if not variation:
        return Moments(0.0, 0.0, 0.0)
    error = float(weights.mean(axis=1).std(ddof=1)) / math.sqrt(_NETS)
    moments = Moments.polar(variation, _mean(weights * sizes) / variation)
    return moments._replace(scale_error=error / variation)


def _nets(measure: Measure, use: int) -> Sequences:
    return Sequences(measure, "sobol", Stream(0, (Purpose.ESTIMATES, use)))


def _mean(values: Array) -> float:
    """The mean, or infinity if the tail is too heavy for one to exist.

    A sample mean is always finite, so this asks Hill's estimator. A tail like t^−k has a mean
    only if k > 1, and the threshold leaves room for the estimator's noise.
    """
    positive = np.sort(values[values > 0])
    tail = np.log(positive[-min(256, 1 + len(positive) // 32) :])
    is_heavy = len(tail) > 16 and 1.25 * np.mean(tail[1:] - tail[0]) > 1
    return math.inf if is_heavy else float(values.mean())
