"""The mean error over trials, how well it is known, and how single trials scatter around it."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from ridgemc.analysis.curves import Curves
from ridgemc.analysis.floors import at_floor
from ridgemc.analysis.jackknife import margin, mean_replicates
from ridgemc.analysis.slopes import with_interval
from ridgemc.arrays import Array, finite_array
from ridgemc.errors import InputError

# The errors whose expectation each stored bound limits. Random signs see only the sampled inputs.
_BOUNDED = {"bound": ["sup_error", "sup_searched"], "sign_bound": ["sup_error"]}


def summarize(
    results: xr.Dataset, quantiles: Sequence[float] = (0.1, 0.5, 0.9), relative: bool = False
) -> xr.Dataset:
    """Statistics over the computed trials, for each case, metric and width.

    Over (swept..., metric, width): `mean_error`, its 95% band `mean_error_low` to
    `mean_error_high`, the number of `trials`, `at_floor`, and the `bound` and `sign_bound` of the
    metrics that they limit. `error_quantile` has the further dimension `level`. With `relative`,
    errors and bounds are divided by the same norm of f.
    """
    levels = finite_array(quantiles, "quantiles").astype(float).ravel()
    if ((levels < 0) | (levels > 1)).any():
        raise InputError(f"quantiles must lie between 0 and 1, not {levels.tolist()}")
    curves = Curves(results)
    unit, mean = curves.unit(relative)[:, None], curves.mean
    # Errors are positive and skewed, so the band is symmetric about the mean's logarithm.
    factor = np.exp(margin(curves.replicates, curves.trials) / np.where(mean > 0, mean, 1))
    bounds = {
        name: curves.read([name if m in metrics else "" for m in curves.metrics], "trial", "width")
        for name, metrics in _BOUNDED.items()
    }
    return curves.dataset(
        {
            **with_interval("mean_error", np.stack([mean, mean / factor, mean * factor]) / unit),
            "error_quantile": _quantiles(curves, levels) / unit[..., None],
            "trials": curves.trials,
            "at_floor": at_floor(curves),
            "bound": bounds["bound"][:, 0] / unit,
            "sign_bound": mean_replicates(bounds["sign_bound"])[:, 0] / unit,
        },
        level=levels,
    )


def _quantiles(curves: Curves, levels: Array) -> Array:
    """As `numpy.nanquantile`, which takes a Python call for each curve and width."""
    ranked = np.sort(curves.errors.transpose(0, 2, 1), axis=-1)  # NaN sorts last
    ranks = np.maximum(curves.trials - 1, 0)[..., None] * levels
    below = np.take_along_axis(ranked, np.floor(ranks).astype(int), -1)
    above = np.take_along_axis(ranked, np.ceil(ranks).astype(int), -1)
    values: Array = below + (above - below) * (ranks % 1)
    return values
