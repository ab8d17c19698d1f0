"""Where a curve falls at its rate, where it lies at a floor, and where it rises."""

from typing import NamedTuple

import numpy as np

from ridgemc.analysis.curves import Curves
from ridgemc.analysis.floors import (
    ABOVE_ROUNDING,
    near_known_floor,
    reference_limit,
    resolution,
    stalled,
    stopped,
    sudden_drops,
    vanishing,
)
from ridgemc.analysis.jackknife import margin, mean_replicates
from ridgemc.common.arrays import Array

_RISE = 1.1  # times the least error so far
STEEP_RISE = 1.5  # sup errors often take smaller steps up on their way down
_LARGE_FOR_ONE, _LARGE = 3, 2  # rises that convince without a test, in one trial and in several
_SCATTERS = 3.5  # standard errors: many, since a rise is the largest step between any two widths


class Trend(NamedTuple):
    """Flags of shape (curve, width)."""

    at_floor: Array
    rising: Array
    near_rounding: Array  # yet not at the floor, since the error still falls
    near_reference: Array  # likewise, near the reference's own error
    off_rate: Array  # not resolved, on a steep rise, or near or past a floor or a last turn upwards


def trend_of(curves: Curves) -> Trend:
    """A curve that stops falling has a floor only if it does not turn upwards from there."""
    mean, stalls, rounding = curves.mean, stalled(curves), ABOVE_ROUNDING * curves.rounding
    # A rise starts from no lower than rounding, whose own ups and downs mean nothing.
    level = np.where(np.isnan(mean), np.inf, np.maximum(mean, rounding))
    lowest = _lowest_so_far(level)
    low = np.take_along_axis(level, lowest, 1)
    high, steep = mean > _RISE * low, mean > STEEP_RISE * low

    peaks = high.copy()
    peaks[:, 1:] &= ~(mean[:, 1:] <= mean[:, :-1])
    doubted = np.flatnonzero(peaks.any(1) & ~curves.deterministic)
    # Where the curve has stopped falling beyond doubt, a steep rise needs no further proof.
    peaks[doubted] &= (stalls & steep)[doubted] | _trials_rise(curves, doubted, lowest[doubted])
    rising = _ascents(peaks, lowest) & (mean > low)

    index, computed = np.arange(len(curves.widths)), curves.trials > 0
    ends_high = np.take_along_axis(high, (computed * index).argmax(1, keepdims=True), 1)
    past_lowest = index > lowest[:, -1:]
    turns = ends_high & (rising & past_lowest).any(1, keepdims=True)
    climbs = (rising & steep) | (past_lowest & turns)
    plateau = stalls & ~(stalls & climbs).any(1, keepdims=True)
    # A curve that never fell keeps its widths, and has a positive slope.
    has_fallen = lowest[:, -1:] > computed.argmax(1, keepdims=True)

    # Large weights that cancel often round far less than they might, so only the curve can tell.
    rounded, referenced = mean <= rounding, mean <= reference_limit(curves)
    floor = vanishing(curves) | ((rounded | referenced | plateau) & stopped(curves))
    floor |= near_known_floor(curves)
    unresolved = (mean <= resolution(curves)) | _drops_into(curves, rounded)
    return Trend(
        at_floor=floor & ~rising,
        rising=rising,
        near_rounding=rounded & ~floor & ~rising,
        near_reference=referenced & ~floor & ~rising,
        off_rate=floor | unresolved | stalls | (climbs & has_fallen),
    )


def _drops_into(curves: Curves, rounded: Array) -> Array:
    """The `rounded` widths that a sudden drop leads into, as where a fit becomes exact."""
    drops = np.zeros_like(rounded)
    usable = curves.measurable & rounded.any(1, keepdims=True)
    for rows, columns, logs, trials in curves.log_means(usable):
        x = curves.log_widths[columns]
        drops[np.ix_(rows, columns)] = sudden_drops(x, logs, trials[:, None])
    is_first = rounded.cumsum(1) == 1
    return np.asarray(rounded & (rounded & is_first & drops).any(1, keepdims=True))


def _lowest_so_far(level: Array) -> Array:
    """For each curve and width, the index of the least value up to there."""
    is_lowest = level <= np.minimum.accumulate(level, axis=1)
    return np.maximum.accumulate(is_lowest * np.arange(level.shape[1]), axis=1)


def _ascents(peaks: Array, lowest: Array) -> Array:
    """The widths up to each peak, from the low before it."""
    index = np.arange(peaks.shape[1])
    starts = np.where(peaks, lowest, len(index))
    next_start = np.minimum.accumulate(starts[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(index > next_start)


def _trials_rise(curves: Curves, rows: Array, lowest: Array) -> Array:
    """Whether the trials' errors exceed their own at the width `lowest` by more than chance.

    Logarithms keep one wild trial from hiding a rise, or from making one.
    """
    errors = curves.errors[rows]
    logs = np.log(np.maximum(errors, np.finfo(float).tiny))
    steps = logs - np.take_along_axis(logs, lowest[:, None], 2)
    trials = (~np.isnan(steps)).sum(1)
    replicates = mean_replicates(steps)
    # Student's t asks too much of very few trials, so a large rise will do if it stands out from
    # the curve's noise. Not so for plain sampling, whose expected error cannot rise, nor from zero,
    # where any step would be large.
    least = np.maximum(np.log(_LARGE_FOR_ONE), _SCATTERS * _scatter(logs))
    large = np.maximum(np.log(_LARGE), least / np.sqrt(trials.clip(min=1)))
    large[(curves.setting("method")[rows] == "sample") | (errors == 0).any((1, 2))] = np.inf
    return np.asarray(replicates[:, 0] > np.fmin(margin(replicates, trials, 0.999), large))


def _scatter(logs: Array) -> Array:
    """The standard deviation (curve, width) of one trial's step from one width to another.

    It is pooled over the other widths, so that two trials tell how noisy a curve is, and a wild
    peak does not hide itself. It is zero for one trial.
    """
    squares = np.nansum(np.square(logs - mean_replicates(logs)[:, :1]), 1)
    freedom = ((~np.isnan(logs)).sum(1) - 1).clip(min=0)
    squares, freedom = (each.sum(1, keepdims=True) - each for each in (squares, freedom))
    return np.asarray(np.sqrt(2 * squares / freedom.clip(min=1)))
