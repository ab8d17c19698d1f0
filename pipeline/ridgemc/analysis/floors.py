"""The widths whose errors say nothing about the rate, because something else holds them up."""

import numpy as np

from ridgemc.analysis.curves import Curves, groups
from ridgemc.analysis.jackknife import margin, standard_error
from ridgemc.analysis.metrics import SUPREMA
from ridgemc.common.arrays import Array

ABOVE_REFERENCE = 5  # independent errors add in squares, so the reference's then adds 2%
ABOVE_ROUNDING = 30  # computed errors bottom out at up to ten times the stored `rounding_error`
_ABOVE_FLOOR, _SUP_ABOVE_FLOOR = 2, 3  # a known floor is taken out in squares, for maxima roughly
FLAT_SLOPE = -0.2
MIN_WIDTHS = 3  # for a slope
_SUDDEN = 1.5  # times the slope before


def vanishing(curves: Curves) -> Array:
    """Which mean errors (curve, width) are zero, in all trials or in all but one."""
    return np.asarray((curves.mean == 0) | ((curves.effective_trials > 1) & ~curves.measurable))


def near_known_floor(curves: Curves) -> Array:
    """The widths (curve, width) from the first whose mean error is near the representation's."""
    # The first few widths get some slack, since a rough rate is better than none.
    strict = np.isin(curves.names, SUPREMA)[:, None] & (np.arange(len(curves.widths)) >= MIN_WIDTHS)
    near = curves.mean < np.where(strict, _SUP_ABOVE_FLOOR, _ABOVE_FLOOR) * curves.floor[:, None]
    return np.asarray(np.logical_or.accumulate(near, axis=1) & (curves.trials > 0))


def stalled(curves: Curves) -> Array:
    """Which mean errors (curve, width) lie near or past the place where the curve stops falling."""
    found = np.zeros(curves.mean.shape, bool)
    usable = curves.measurable & ~near_known_floor(curves)
    for rows, columns, logs, trials in curves.log_means(usable, less_floor=True):
        x = curves.log_widths[columns]
        if len(x) >= MIN_WIDTHS and (level := _levels_off(x, logs, trials[:, None])).any():
            # The first few widths get some slack, since a rough rate is better than none.
            needed = np.where(np.arange(len(x)) < MIN_WIDTHS, 0.75, 0.9)
            found[np.ix_(rows[level], columns)] = _share_of_rate(x, logs[level, 0]) < needed
    return found


def stopped(curves: Curves) -> Array:
    """The widths (curve, width) from which on the error stays about level, or rises."""
    found = np.zeros(curves.mean.shape, bool)
    for rows, columns in groups(curves.mean > 0):
        x, y = curves.log_widths[columns][::-1], np.log(curves.mean[rows][:, columns])[:, ::-1]
        # A long plateau flattens the slope from well before it, so the height counts too.
        height = y - y.cumsum(1) / np.arange(1, len(x) + 1)
        level = (_running_slopes(x, y) > FLAT_SLOPE) & (height[:, 1:] < np.log(2))
        found[np.ix_(rows, columns[:-1])] = level[:, ::-1]
    return np.asarray(np.logical_or.accumulate(found, axis=1) & (curves.trials > 0))


def sudden_drops(x: Array, logs: Array, trials: Array) -> Array:
    """Where replicates of log errors fall to a width far faster than they fell to the one before.

    Any curve may fall at the rate −1/2 of independent draws.
    """
    slopes = np.diff(logs) / np.diff(x)
    before = np.pad(slopes[:, 0], ((0, 0), (1, 0)))[:, :-1].clip(max=-0.5)
    doubt = 2 * np.nan_to_num(standard_error(slopes, trials))
    return np.pad(slopes[:, 0] + doubt < _SUDDEN * before, ((0, 0), (1, 0)))


def reference_limit(curves: Curves) -> Array:
    """The least error (curve, 1) that is well above the reference's own."""
    return np.asarray(ABOVE_REFERENCE * np.nan_to_num(curves.reference("_error")[:, None]))


def resolution(curves: Curves) -> Array:
    """The least error (curve, 1) that is well above the reference's own and the rounding of f."""
    least: Array = np.fmax(
        ABOVE_ROUNDING * curves.read("rounding_error")[:, None], reference_limit(curves)
    )
    return least


def _levels_off(x: Array, logs: Array, trials: Array) -> Array:
    """Whether some width splits each curve into a falling head and a flat tail, beyond doubt.

    A real plateau has little noise, while the head before it has much. So the strict test is on
    the tail's own spread, and an ordinary one on the difference between the two slopes. A fast
    curve that slows to the −1/2 of independent draws has no floor.
    """
    heads = _running_slopes(x, logs)[..., :-1]
    tails = _running_slopes(x[::-1], logs[..., ::-1])[..., -2::-1]
    head, tail = heads[:, 0], tails[:, 0]
    splits: Array = (
        (x[-1] - x[1:-1] > np.log(1.9))
        & (head * (x[1:-1] - x[0]) < -np.log(2))
        & (head < FLAT_SLOPE)
        & (tail > np.maximum(FLAT_SLOPE, 0.4 * head))
        & (tail - margin(tails, trials, confidence=0.999) > np.maximum(head, -0.5))
        & (tail - head > margin(tails - heads, trials))
    )
    return np.asarray(splits.any(1))


def _share_of_rate(x: Array, log_mean: Array) -> Array:
    """How much of its first slope each levelling curve still has at each width.

    An error that joins its floor F as (error^q + F^q)^(1/q), whether by a sum (q = 1), in squares
    or as a maximum, has the logarithm log F + softplus(z) / q with z linear in x. Its slope fades
    as the logistic function of z. The fit tries a grid for z and solves for F and q.
    """
    past_least = np.arange(len(x)) > log_mean.argmin(1, keepdims=True)
    y = np.where(past_least, log_mean.min(1, keepdims=True), log_mean)  # refitted errors can rise
    sharpness, knees = np.geomspace(0.25, 16, 24), np.linspace(x[0], x[-1], 48)
    z = np.multiply.outer(sharpness, knees[:, None] - x).reshape(-1, len(x))
    shapes = np.logaddexp(0, z)
    shapes -= shapes.mean(1, keepdims=True)
    overlaps, norms = y @ shapes.T, np.square(shapes).sum(1)
    scales = (overlaps / norms).clip(0, 1)
    share: Array = (1 + np.tanh(z[(scales * (2 * overlaps - scales * norms)).argmax(1)] / 2)) / 2
    return share


def _running_slopes(x: Array, y: Array) -> Array:
    """Least-squares slopes through the first 2, 3, ... points, along the last axis."""
    x = x - x[0]
    mean_x = x.cumsum() / np.arange(1, len(x) + 1)
    covariance = (x * y).cumsum(-1) - mean_x * y.cumsum(-1)
    variance = (x * x).cumsum() - mean_x * x.cumsum()
    slopes: Array = covariance[..., 1:] / variance[1:]
    return slopes
