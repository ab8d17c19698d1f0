"""The width at which the error comes down to a target."""

import math

import numpy as np
import xarray as xr

from ridgemc.analysis.curves import Curves, groups
from ridgemc.analysis.floors import MIN_WIDTHS, at_floor, resolution
from ridgemc.analysis.jackknife import margin, quantile_replicates
from ridgemc.analysis.slopes import (
    NOT_COMPUTED,
    TOO_FEW_WIDTHS,
    first_reason,
    line_slope,
    with_interval,
)
from ridgemc.arrays import Array
from ridgemc.errors import InputError

_BEYOND = np.log(2) * 2.0 ** np.arange(-1, 6)  # a curve is continued by up to 32 doublings
_END_SPAN = np.log(65)  # at the slope of its outermost six doublings
_ZERO = 1e-12  # an error of zero, as a share of the target, so that it has a logarithm


def width_needed(
    results: xr.Dataset,
    target: float,
    metric: str = "sup_error",
    quantile: float | None = None,
    relative: bool = False,
) -> xr.Dataset:
    """The first width whose mean error, or that `quantile` of the trials, is at most `target`.

    Over the swept dimensions: `width_needed`; `width_needed_low` and `width_needed_high`, where the
    edges of the curve's 95% band meet the target (infinite if one never does); `extrapolated`, true
    outside the measured widths; and a `note` that says why a value is NaN. With `relative`, the
    target is a share of the same norm of f.
    """
    if not 0 < target < math.inf:
        raise InputError(f"the target must be a positive error, not {target}")
    if quantile is not None and not 0 < quantile < 1:
        raise InputError(f"the quantile must lie strictly between 0 and 1, not {quantile}")
    curves = Curves(results, metric)
    goal = target * curves.unit(relative)
    most = curves.trials.max(1)
    if quantile is None:
        replicates, fewest = curves.replicates, 1
        usable = curves.trials >= most.clip(1, 2)[:, None]
    else:
        replicates = quantile_replicates(curves.errors, quantile)
        fewest = math.ceil(1 / min(quantile, 1 - quantile) - 1e-9)
        usable = curves.trials >= fewest
    refusals = {
        NOT_COMPUTED: most == 0,
        f"too few trials: {fewest} are needed for this quantile": most < fewest,
        TOO_FEW_WIDTHS: usable.sum(1) < MIN_WIDTHS,
        "f is zero, so there is no relative error": np.isnan(goal),
        "the target is too near the reference's error or rounding": (
            goal <= resolution(curves).min(1, where=usable, initial=np.inf)
        ),
    }
    usable &= (first_reason(refusals) == "")[:, None]

    floored = at_floor(curves)
    widths, outside = np.full((3, len(goal)), np.nan), np.zeros(len(goal), bool)
    for rows, columns in groups(usable):
        shares = replicates[rows][:, :, columns] / goal[rows, None, None]
        trials = curves.trials[rows][:, columns].min(1, keepdims=True)
        x, logs = curves.log_widths[columns], np.log(np.maximum(shares, _ZERO))
        found = _solve(x, logs, trials, falls_on=~floored[rows, columns[-1]])
        widths[:, rows] = np.ceil(np.exp(found) * (1 - 1e-12)).clip(min=1)
        outside[rows] = (found[0] < x[0] - 1e-9) | (found[0] > x[-1] + 1e-9)

    unreached = np.isinf(widths[0])
    widths[:, unreached] = np.nan
    widths[1:, most == 1] = np.nan
    reasons = refusals | {
        "the error levels off above the target": unreached & floored.any(1),
        "the error falls too slowly to reach the target": unreached,
        "one trial gives no interval": most == 1,
    }
    found_widths = with_interval("width_needed", widths)
    remarks = {"extrapolated": outside & ~unreached, "note": first_reason(reasons)}
    return curves.dataset(found_widths | remarks).squeeze("metric")


def _solve(x: Array, logs: Array, trials: Array, falls_on: Array) -> Array:
    """Where replicates of log(error / target), and the edges of their band, pass through zero."""
    left = max(MIN_WIDTHS, int((x < x[0] + _END_SPAN).sum()))
    right = max(MIN_WIDTHS, int((x > x[-1] - _END_SPAN).sum()))
    before = line_slope(x[:left], logs[..., :left])[..., None] * -_BEYOND[::-1]
    after = (line_slope(x[-right:], logs[..., -right:]) * falls_on[:, None])[..., None] * _BEYOND
    logs = np.concatenate([logs[..., :1] + before, logs, logs[..., -1:] + after], axis=-1)
    x = np.concatenate([x[0] - _BEYOND[::-1], x, x[-1] + _BEYOND])
    curve, half = logs[:, 0], np.nan_to_num(margin(logs, trials))

    estimate, met = _crossing(x, curve, np.full(len(curve), len(_BEYOND)))
    low, high = _crossing(x, curve - half, met)[0], _crossing(x, curve + half, met)[0]

    # A chord misses a bent curve. Where that outweighs the trials' spread, as it does for a method
    # with no randomness, only the two widths on either side are certain.
    bends = np.pad(np.abs(np.diff(np.diff(curve) / np.diff(x))), ((0, 0), (1, 1)))
    rows = np.arange(len(curve))
    miss = np.maximum(bends[rows, met - 1], bends[rows, met]) * (x[met] - x[met - 1]) / 4
    rough = miss > half[rows, met] + 1e-9
    low = np.where(rough, np.minimum(low, x[met - 1]), low)
    high = np.where(rough, np.maximum(high, x[met]), high)
    return np.stack([estimate, low, high])


def _crossing(x: Array, curves: Array, start: Array) -> tuple[Array, Array]:
    """Where each curve falls through zero, walking from its index `start`, and the next index.

    A curve that never does so gives minus infinity if it is below zero, and else infinity.
    """
    rows, index = np.arange(len(curves)), np.arange(len(x))
    above, ahead = curves > 1e-12, index >= start[:, None]
    forward = np.where(ahead & ~above, index, len(x)).min(1)
    backward = np.where(~ahead & above, index, -1).max(1) + 1
    found = np.where(above[rows, start], forward, backward)
    met = found.clip(1, len(x) - 1)
    over, under = curves[rows, met - 1], curves[rows, met]
    share = np.divide(over, over - under, out=np.zeros(len(rows)), where=found == met)
    place = x[met - 1] + share * (x[met] - x[met - 1])
    return np.select([found < met, found > met], [-np.inf, np.inf], place), met
