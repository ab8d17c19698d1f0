"""Make the most of few or noisy rows.

A penalty on total variation suits ridges and kinks, and a Gaussian kernel suits what is smooth in
every direction. Validation weighs the two, and Γ is then fitted to their mixture.
"""

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.networks.activations import Activation
from ridgemc.optimize.lasso import Lasso
from ridgemc.optimize.least_squares import squared_lengths
from ridgemc.targets import kernel_ridge
from ridgemc.targets.model import Error, Model, Samples
from ridgemc.targets.path import descend, refitted

_MOST_ROWS = 4096  # with more, Γ alone comes as near to the noise
_MADE_UP, _CHECKED, _MOST_ATOMS = 6144, 2048, 320


def smoothed(
    model: Model,
    training: Samples,
    validation: Samples,
    activation: Activation,
    tolerance: float,
    generator: np.random.Generator,
) -> Model:
    """From a model of `training` alone, one of all rows."""
    misses = model.residuals(validation, activation)
    rows = Samples.joined([training, validation])
    if len(model.atoms.c):
        lasso = Lasso(*rows, activation)
        model = refitted(lasso, model.places, lasso.masses(model.atoms), model.penalty)
    if len(rows.x) > _MOST_ROWS:
        return model
    kernel = kernel_ridge.tuned(*rows)
    share, error = _mixture(misses, kernel.left_out[len(training.x) :])
    if share < 0.1:
        return model
    x = _near(rows.x, generator)
    made_up = Samples(x, share * kernel.values(x) + (1 - share) * model.values(x, activation))
    parts = made_up.take(slice(_CHECKED, None)), made_up.take(slice(_CHECKED))
    allowed = max(0.2 * error, 0.5 * (tolerance - error))
    return descend(*parts, activation, allowed, generator, _MOST_ATOMS)[0]


def _mixture(ours: Array, theirs: Array) -> tuple[float, float]:
    """From two models' residuals, the second's best share, and the mixture's error."""
    gap = ours - theirs
    # Few rows tell little, so they move the share only a little from a half.
    doubt = 4 * min(squared_lengths(each).mean() for each in (ours, theirs)) + 1e-300
    share = (np.vdot(gap, ours).real + doubt / 2) / (squared_lengths(gap).sum() + doubt)
    share = min(max(share, 0), 1)
    return float(share), Error.of(ours - share * gap).estimate


def _near(x: Array, generator: np.random.Generator) -> Array:
    """Points around and between the rows, within their box."""
    own, first, second = x[generator.integers(len(x), size=(3, _MADE_UP))]
    shifts = 0.5 * generator.random((_MADE_UP, 1)) * (first - second).clip(-10, 10)
    return np.asarray(np.clip(own + shifts, x.min(axis=0), x.max(axis=0)))
