"""The rate of convergence: the slope of log mean error against log width, overall and locally."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ridgemc.analysis.curves import Curves
from ridgemc.analysis.floors import MIN_WIDTHS
from ridgemc.analysis.jackknife import interval, margin
from ridgemc.analysis.smoothing import checked_bandwidth, local_fit
from ridgemc.analysis.trend import Trend, trend_of
from ridgemc.common.arrays import Array

if TYPE_CHECKING:
    import xarray as xr

NOT_COMPUTED = "not computed"
TOO_FEW_WIDTHS = f"too few widths: {MIN_WIDTHS} are needed"
_DOUBLINGS = 2.5
_NOTABLE_BEND = 0.1


def rates(results: xr.Dataset) -> xr.Dataset:
    """Fit mean error ≈ constant · width^slope to each case and metric, before any floor or rise.

    A sampled network's representation error is first taken out of the mean error, in squares.

    Over (swept..., metric): `slope` and `constant`, with 95% intervals `*_low` to `*_high`, the
    numbers of `trials` and `widths_fitted`, `bends` where one slope does not describe the curve,
    `deterministic` where there is no interval to give, and a `note` that says why a slope is NaN.
    Over (swept..., metric, width): `at_floor`, `rising`, `near_rounding`, `near_reference`, and
    whether a width was `fitted`.
    """
    curves = Curves(results)
    return curves.dataset(rate_arrays(curves, trend_of(curves)))


def rate_arrays(curves: Curves, trend: Trend) -> dict[str, Array]:
    usable = curves.measurable & ~trend.off_rate
    enough = usable.sum(1) >= MIN_WIDTHS
    fitted = usable & enough[:, None]
    slope, constant = np.full((2, 3, len(usable)), np.nan)
    trials, bends = curves.trials.max(1), np.zeros(len(usable), bool)
    for rows, columns, logs, fewest in curves.log_means(fitted, less_floor=True):
        x = curves.log_widths[columns]
        slope[:, rows] = interval(slopes := line_slope(x, logs), fewest)
        with np.errstate(over="ignore"):
            constant[:, rows] = np.exp(interval(logs.mean(-1) - slopes * x.mean(), fewest))
        trials[rows], bends[rows] = curves.trials[rows][:, columns].min(1), _bends(x, logs, fewest)
    reasons = {
        "": enough,
        NOT_COMPUTED: trials == 0,
        "the error is zero": ~(curves.mean > 0).any(1),
        "too few trials: 2 are needed": curves.effective_trials.max(1) < 2,
        f"too few widths before the rise: {MIN_WIDTHS} are needed": (
            (trend.rising & trend.off_rate).any(1)
        ),
        f"too few widths above the floor: {MIN_WIDTHS} are needed": trend.at_floor.any(1),
        f"too few widths above the reference's error or rounding: {MIN_WIDTHS} are needed": (
            trend.off_rate.any(1)
        ),
    }
    return {
        **curves.with_interval("slope", slope),
        **curves.with_interval("constant", constant),
        "trials": trials,
        "widths_fitted": fitted.sum(1),
        "bends": bends,
        "deterministic": curves.deterministic,
        "note": first_reason(reasons, TOO_FEW_WIDTHS),
        "at_floor": trend.at_floor,
        "rising": trend.rising,
        "near_rounding": trend.near_rounding,
        "near_reference": trend.near_reference,
        "fitted": fitted,
    }


def _bends(x: Array, logs: Array, trials: Array) -> Array:
    """Whether the two halves of each curve clearly have different slopes."""
    first, second = slice(len(x) // 2 + 1), slice(len(x) // 2, None)
    change = line_slope(x[second], logs[..., second]) - line_slope(x[first], logs[..., first])
    doubt = np.maximum(margin(change, trials, confidence=0.999), _NOTABLE_BEND)
    return np.asarray(np.abs(change[:, 0]) > doubt)


def local_rates(results: xr.Dataset, bandwidth: float | None = None) -> xr.Dataset:
    """The slope of the local linear fit at each width, which shows where a curve bends.

    Over (swept..., metric, width): `local_slope`, `local_slope_low` and `local_slope_high`. Widths
    at the floor stay in. `bandwidth` counts doublings of the width; the default is 2.5, or more if
    the widths lie far apart. Leave-one-out would choose too little: neighbours share their noise.
    """
    curves = Curves(results)
    return curves.dataset(local_rate_arrays(curves, bandwidth))


def local_rate_arrays(curves: Curves, bandwidth: float | None = None) -> dict[str, Array]:
    given = None if bandwidth is None else checked_bandwidth(bandwidth) * np.log(2)
    local = np.full((3, *curves.mean.shape), np.nan)
    for rows, columns, logs, fewest in curves.log_means(curves.measurable):
        x = curves.log_widths[columns]
        reach = given or max(_DOUBLINGS * np.log(2), 1.5 * np.diff(x).max(initial=0))
        slopes = local_fit(x, logs.reshape(-1, len(x)), x, reach).slope.reshape(logs.shape)
        local[:, rows[:, None], columns] = interval(slopes, fewest[:, None])
    return curves.with_interval("local_slope", local)


def line_slope(x: Array, y: Array) -> Array:
    """The least-squares slope of y against x, along the last axis."""
    centred = x - x.mean()
    slope: Array = y @ (centred / (centred @ centred))
    return slope


def first_reason(reasons: dict[str, Array], otherwise: str = "") -> Array:
    """For each curve, the first of the statements that holds."""
    return np.select(list(reasons.values()), list(reasons), otherwise).astype(object)
