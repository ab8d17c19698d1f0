"""Choose each width's ridge by validation, down to ridges that a Gram matrix cannot resolve."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby

import numpy as np

from ridgemc.optimize.least_squares import LEAST_RIDGE, Points, squared_lengths
from ridgemc.optimize.regression import Fit, Regression
from ridgemc.optimize.triangular import padded

_RIDGES = [*(LEAST_RIDGE * 10.0 ** np.arange(15)), 1e8]  # the last leaves the own weights
_QR_RIDGES = list(10.0 ** np.arange(-30, -12, 2))
_NEARLY = 4  # times the least squared error


def validated(regression: Regression, most_alpha: Mapping[int, float]) -> dict[int, Fit]:
    """For each width, the fit with the largest ridge that validates as well as the best.

    The largest, because a small ridge goes wrong on rare inputs, which validation may not hold.
    """
    best: dict[int, Fit] = {}
    chosen: dict[int, Fit] = {}
    next_ridge = dict.fromkeys(most_alpha, 0.0)
    exact = LEAST_RIDGE * squared_lengths(regression.validation.targets).mean()
    for ridge in _RIDGES:
        due = {width: most for width, most in most_alpha.items() if next_ridge[width] <= ridge}
        for width, fit in regression.fits(ridge, due) if due else ():
            if fit.score <= best.setdefault(width, fit).score:
                best[width] = fit
            if _is_as_good(fit, best[width]):
                chosen[width] = fit
            next_ridge[width] = _next_ridge(fit, best[width], chosen[width], regression.energy)
            if (
                ridge == LEAST_RIDGE and fit.usual_score < exact
            ):  # no noise for a ridge to hold back
                next_ridge[width] = math.inf
    return chosen


def refined(
    regression: Regression, fits: Mapping[int, Fit], blocks: Callable[[], Iterable[Points]]
) -> dict[int, Fit]:
    """New fits, by QR, for the widths that rounding holds up."""
    better = {}
    held_up = sorted(width for width, fit in fits.items() if _is_held_up(regression, fit))
    for size, group in groupby(held_up, padded):
        precise = regression.by_qr(size, blocks())
        due = {width: fits[width].alpha for width in group}
        paths: dict[int, list[tuple[Fit, float]]] = {width: [] for width in due}
        for ridge in _QR_RIDGES:
            for width, fit in precise.fits(ridge, dict(due)) if due else ():
                path = paths[width]
                path.append((fit, precise.whole_residual(fit)))
                better[width] = _last_good(
                    [*path, (fits[width], precise.whole_residual(fits[width]))]
                )
                # Larger ridges only leave more, and none validates better than its residual.
                is_past = _NEARLY * min(each.usual_score for each, _ in path) < fit.residual
                if better[width] is not fit and is_past:
                    del due[width]
    return better


def _last_good(path: list[tuple[Fit, float]]) -> Fit:
    """Of fits with rising ridges and their residuals, the last that is nearly least in either way.

    A ridge is lowered only for a gain. Where neurons are dependent on the fitting points, as ReLUs
    that always fire are, rounding gives them weights of about ε × residual / ridge, which cancel
    on those points alone.
    """
    score, residual = min(fit.usual_score for fit, _ in path), min(rest for _, rest in path)
    return next(
        fit
        for fit, rest in reversed(path)
        if not (fit.usual_score > _NEARLY * score and rest > _NEARLY * residual)
    )


def _next_ridge(fit: Fit, best: Fit, chosen: Fit, energy: float) -> float:
    """The least that is worth trying after this fit's."""
    # Hoerl and Kennard's estimate of the best ridge, which errs on the small side.
    estimate = min(fit.residual / fit.variance / energy, _RIDGES[-1]) if fit.variance else math.inf
    if fit.ridge < estimate / 10:
        return estimate / 3
    # No ridge does better than the residual. And past its least, a sound fit's score only rises.
    is_past = best.score < 10 * best.residual or fit.score > 100 * best.score
    if (is_past and fit is not chosen) or best.score <= 1.2 * fit.residual:
        return math.inf
    is_far_too_small = fit is best and fit.score > 100 * fit.residual
    return min(fit.ridge * (50 if is_far_too_small else 5), _RIDGES[-1])


def _is_as_good(fit: Fit, best: Fit) -> bool:
    """Within half a standard error."""
    excess = (fit.misses - best.misses) / (best.score or 1)
    return bool(excess.mean() <= 0.5 * excess.std() / math.sqrt(len(excess)))


def _is_held_up(regression: Regression, fit: Fit) -> bool:
    """Whether the residual is near the least ridge's penalty, or near the Gram matrix's floor."""
    size = squared_lengths(regression.validation.targets).mean()
    penalty = LEAST_RIDGE * regression.energy * squared_lengths(fit.weights).sum()
    is_near = fit.residual < max(1e4 * penalty / regression.points, LEAST_RIDGE * size)
    return bool(is_near and fit.score > 1e-31 * size)
