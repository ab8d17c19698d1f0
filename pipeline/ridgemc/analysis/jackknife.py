"""Intervals that respect nested widths, by leaving out one whole trial at a time.

A statistic travels as its *replicates*, an array (curve, 1 + trial, ...): first its value over all
trials, then its value without each trial in turn. Whatever is computed from replicates along the
later axes is again replicates, so one rule gives the interval of a mean, a slope or a width.
"""

import numpy as np

from ridgemc.common.arrays import Array


def mean_replicates(values: Array) -> Array:
    """Replicates of the mean of `values` (curve, trial, width), where NaN is a missing value."""
    present = ~np.isnan(values)
    filled = np.where(present, values, 0.0)
    total, count = filled.sum(1, keepdims=True), present.sum(1, keepdims=True)
    with np.errstate(invalid="ignore"):
        return np.concatenate([total / count, (total - filled) / (count - present)], axis=1)


def quantile_replicates(values: Array, level: float) -> Array:
    """Replicates of the Harrell-Davis quantile, a weighted mean of all order statistics.

    The plain sample quantile is too rough a function of the data for the jackknife.
    """
    by_width = values.transpose(0, 2, 1)
    counts = (~np.isnan(by_width)).sum(-1)
    replicates = np.full((*counts.shape, 1 + values.shape[1]), np.nan)
    for count in np.unique(counts[counts > 1]):
        rows = by_width[counts == count]
        order = rows.argsort(-1)[:, :count]
        ranked = np.take_along_axis(rows, order, -1)
        weights = _order_weights(count - 1, level)
        # Without the trial of rank r, lower ranks keep their places and higher ones move down.
        without = np.zeros_like(ranked)
        without[:, 1:] += (ranked[:, :-1] * weights).cumsum(-1)
        without[:, :-1] += (ranked[:, 1:] * weights)[:, ::-1].cumsum(-1)[:, ::-1]
        found = np.tile((ranked @ _order_weights(count, level))[:, None], replicates.shape[-1])
        np.put_along_axis(found, 1 + order, without, -1)
        replicates[counts == count] = found
    return replicates.transpose(0, 2, 1)


def _order_weights(count: int, level: float) -> Array:
    from scipy.special import betainc

    edges = np.linspace(0, 1, count + 1)
    return np.diff(betainc((count + 1) * level, (count + 1) * (1 - level), edges))


def standard_error(replicates: Array, trials: Array) -> Array:
    """The jackknife's standard error, or NaN with fewer than two `trials`."""
    squares = np.square(replicates[:, 1:] - replicates[:, :1]).sum(1)
    error: Array = np.sqrt(squares * (1 - 1 / np.where(trials > 1, trials, np.nan)))
    return error


def margin(replicates: Array, trials: Array, confidence: float = 0.95) -> Array:
    """Half the length of Student's two-sided interval, or NaN with fewer than two `trials`."""
    if not (trials > 1).any():
        return standard_error(replicates, trials)
    from scipy.special import stdtrit

    counts, places = np.unique(trials, return_inverse=True)
    factors = stdtrit(np.where(counts > 1, counts - 1, np.nan), (1 + confidence) / 2)
    half: Array = factors[places] * standard_error(replicates, trials)
    return half


def interval(replicates: Array, trials: Array) -> Array:
    """The estimate and the two ends of its 95% interval, along a new first axis."""
    estimate, half = replicates[:, 0], margin(replicates, trials)
    return np.stack([estimate, estimate - half, estimate + half])
