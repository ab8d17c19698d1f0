"""The stored bounds beside the errors that they limit, and the errors that break them."""

import numpy as np

from ridgemc.analysis.curves import Curves
from ridgemc.analysis.floors import ABOVE_ROUNDING
from ridgemc.analysis.jackknife import mean_replicates, standard_error
from ridgemc.analysis.metrics import CERTIFIED, SUPREMA
from ridgemc.common.arrays import Array

_STANDARD_ERRORS = 5


def bound_arrays(curves: Curves, relative: bool = False) -> dict[str, Array]:
    """`bound`, `sign_bound`, and whether the mean error is `above_bound`, as (curve, width)."""
    bound = curves.read(["bound" * (name in SUPREMA) for name in curves.metrics], "width")
    uncertainty = standard_error(curves.replicates, curves.effective_trials)
    # The bounds limit the distance to Γ's integral. How far that is from a target is known only on
    # the measured inputs, and NaN breaks no bound.
    has_target = curves.has("target") | ~np.isnan(curves.representation)
    offset = np.where(curves.names == "sup_searched", np.nan, curves.representation)
    offset = np.where(curves.names == CERTIFIED, np.nan, np.where(has_target, offset, 0))
    least = curves.mean - offset[:, None]
    above = least - bound > _STANDARD_ERRORS * uncertainty

    sign_bound = np.full_like(bound, np.nan)
    if "sign_bound" in curves.results:
        # Random signs see only the sampled inputs, so they do not limit what a search finds.
        rows = curves.names == "sup_error"
        signed = curves.read("sign_bound", "trial", "width")[rows]
        replicates = mean_replicates(signed)
        sign_bound[rows] = replicates[:, 0]
        # This bound is a close estimate, which two trials that happen to agree would often break.
        trials = (~np.isnan(signed)).sum(1)
        own = np.where(trials > 2, standard_error(replicates, trials), np.nan)
        excess = (least - sign_bound)[rows]
        above[rows] |= excess > _STANDARD_ERRORS * np.hypot(uncertainty[rows], own)

    unit = curves.unit(relative)[:, None]
    return {
        "bound": bound / unit,
        "sign_bound": sign_bound / unit,
        "above_bound": above & (curves.mean > ABOVE_ROUNDING * curves.rounding),
        **(_bracket_arrays(curves, unit) if CERTIFIED in curves.results else {}),
    }


def _bracket_arrays(curves: Curves, unit: Array) -> dict[str, Array]:
    """For certified curves: the mean lower end over the same trials, and where a gap was missed."""
    is_certified = (curves.names == CERTIFIED)[:, None, None] & ~np.isnan(curves.errors)
    lower = np.where(is_certified, curves.read("sup_searched", "trial", "width"), np.nan)
    most = (1 + curves.setting("certify").astype(float))[:, None, None] * lower
    return {
        "bracket_low": mean_replicates(lower)[:, 0] / unit,
        "gap_missed": (curves.errors > most).any(axis=1),
    }
