"""The mean error over trials, how well it is known, and how single trials scatter around it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ridgemc.analysis.bounds import bound_arrays
from ridgemc.analysis.curves import Curves
from ridgemc.analysis.jackknife import margin
from ridgemc.analysis.trend import Trend, trend_of
from ridgemc.common.arrays import Array, finite_array
from ridgemc.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

LEVELS = (0.1, 0.5, 0.9)


def summarize(
    results: xr.Dataset, quantiles: Sequence[float] = LEVELS, relative: bool = False
) -> xr.Dataset:
    """Statistics over the computed trials, for each case, metric and width.

    Over (swept..., metric, width): `mean_error`, its 95% band `mean_error_low` to
    `mean_error_high`, the number of `trials`, `at_floor`, `rising`, `near_rounding`,
    `near_reference`, the `bound` and `sign_bound` of the metrics that they limit, and
    `above_bound`. `sign_bound` holds over the sampled inputs only.
    `error_quantile` has the further dimension `level`. With `relative`, errors and bounds are
    divided by the maximum or the root mean square of ‖f‖ over the measured inputs.
    """
    levels = finite_array(quantiles, "quantiles").astype(float).ravel()
    if ((levels < 0) | (levels > 1)).any():
        raise InputError(f"quantiles must lie between 0 and 1, not {levels.tolist()}")
    curves = Curves(results)
    arrays = summary_arrays(curves, trend_of(curves), levels, relative)
    summary = curves.dataset(arrays, level=levels)
    summary["sign_bound"].attrs["long_name"] = "random-sign bound, over the sampled inputs only"
    return summary


def summary_arrays(
    curves: Curves, trend: Trend, levels: Array, relative: bool = False
) -> dict[str, Array]:
    unit, mean = curves.unit(relative)[:, None], curves.mean
    # Errors are positive and skewed, so the band is symmetric about the mean's logarithm.
    factor = np.exp(margin(curves.replicates, curves.trials) / np.where(mean > 0, mean, 1))
    return {
        **curves.with_interval("mean_error", np.stack([mean, mean / factor, mean * factor]) / unit),
        "error_quantile": _quantiles(curves, levels) / unit[..., None],
        "trials": curves.trials,
        "at_floor": trend.at_floor,
        "rising": trend.rising,
        "near_rounding": trend.near_rounding,
        "near_reference": trend.near_reference,
        **bound_arrays(curves, relative),
    }


def _quantiles(curves: Curves, levels: Array) -> Array:
    """As `numpy.nanquantile`, which takes a Python call for each curve and width."""
    ranked = np.sort(curves.errors.transpose(0, 2, 1), axis=-1)  # NaN sorts last
    ranks = np.maximum(curves.trials - 1, 0)[..., None] * levels
    below = np.take_along_axis(ranked, np.floor(ranks).astype(int), -1)
    above = np.take_along_axis(ranked, np.ceil(ranks).astype(int), -1)
    values: Array = below + (above - below) * (ranks % 1)
    values[curves.deterministic] = curves.mean[curves.deterministic, :, None]
    return values
