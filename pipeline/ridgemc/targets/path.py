"""Lower the penalty on total variation step by step, until validation says stop.

This is the sliding Frank–Wolfe method of Denoyelle, Duval, Peyré and Soubies: each step adds the
neurons at which the ridgelet transform of the residual is largest, and then moves them all.
"""

from __future__ import annotations

import math

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.networks.activations import Activation
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.lasso import Lasso, reweighted
from ridgemc.optimize.least_squares import NormalEquations
from ridgemc.targets import candidates
from ridgemc.targets.model import Error, Model, Samples

MOST_ATOMS = 1024
_CANDIDATES, _FIRST_ROWS, _MOST_STEPS, _PATIENCE = 1024, 2048, 60, 3
_LEAST_PENALTY = 1e-14
_CHEAP = 2**18  # atoms × rows


def descend(
    training: Samples,
    validation: Samples,
    activation: Activation,
    tolerance: float,
    generator: np.random.Generator,
    most_atoms: int = MOST_ATOMS,
) -> tuple[Model, Error, Samples]:
    """The first model within the tolerance, or else the best; its error; and the rows not used.

    It works on the first rows, and takes more of them when it fits those better than others.
    """
    model = best = Model.constant(training)
    error = least = Error.of(best.residuals(validation, activation))
    lasso = Lasso(*training.take(slice(_FIRST_ROWS)), activation)
    factor, idle, lowest = 3.0, 0.0, least.estimate

    def validated(model: Model) -> Error:
        unused = training.take(slice(len(lasso.x), None))
        return Error.of(*(model.residuals(each, activation) for each in (validation, unused)))

    for _ in range(_MOST_STEPS):
        if least.upper <= tolerance or idle >= _PATIENCE or model.penalty < _LEAST_PENALTY:
            break
        model = _grown(lasso, model, factor, generator, most_atoms)
        error = validated(model)
        fitted = Error.of(model.residuals(Samples(lasso.x, lasso.y), activation)).estimate
        has_gained, lowest = error.estimate < 0.97 * lowest, min(lowest, error.estimate)
        if error.beats(least) or error.upper <= tolerance:
            best, least = model, error
        is_overfitted = error.estimate > (1.5 if has_gained else 1.03) * fitted
        if is_overfitted and len(lasso.x) < len(training.x):
            lasso, factor = Lasso(*training.take(slice(2 * len(lasso.x))), activation), 1.0
            continue
        if len(model.atoms.c) > 0.95 * most_atoms or error.estimate > 20 * fitted:
            idle += _PATIENCE / 2
        elif has_gained:
            idle = 0
        elif is_overfitted or len(model.atoms.c) >= 64:  # on a fast wave, only many neurons gain
            idle += 1
        factor = min(max(1.3, 1.1 * (error.upper / tolerance) ** 1.5), 3)
    if least.upper <= tolerance and 0 < len(best.atoms.c) * len(lasso.x) < _CHEAP:
        for _ in range(3):  # the last step may have gone too far, and more find better places
            factor = max((error.upper / tolerance) ** 2, 0.25) * 1.1
            model = _grown(lasso, model, factor, generator, most_atoms)
            error = validated(model)
            masses = [lasso.masses(each.atoms).sum() for each in (model, best)]
            if error.upper <= tolerance and masses[0] < masses[1]:
                best, least = model, error
    return best, least, training.take(slice(len(lasso.x), None))


def refitted(lasso: Lasso, places: Array, masses: Array, penalty: float) -> Model:
    """With all neurons moved, and without those that have lost their weight."""
    steps = round(np.clip(24000 / math.sqrt(len(places) * len(lasso.x)), 20, 120))
    atoms = lasso.slid(places, masses, penalty, steps)
    samples, activation = Samples(lasso.x, lasso.y), lasso.activation
    residuals = Model(atoms, 0 * lasso.y[0], penalty).residuals(samples, activation)
    error = Error.of(residuals - residuals.mean(axis=0)).estimate
    masses = lasso.masses(atoms)
    model = Model(atoms.take(masses > 0.005 * min(error, masses.max())), 0 * lasso.y[0], penalty)
    return model._replace(bias=model.residuals(samples, activation).mean(axis=0))


def reweighed(
    model: Model,
    equations: NormalEquations,
    validation: Samples,
    unused: Samples,
    activation: Activation,
    tolerance: float,
) -> Model:
    """The same atoms with the largest λ that is within the tolerance, or else with the best."""
    a, c, v = model.atoms
    if not len(c):
        return model._replace(bias=equations.means(True)[1])
    lasso, (means, mean) = Lasso(*validation, activation), equations.means(True)
    prices = lasso.prices(a, lasso.features(a, c))
    equations = equations.take(np.arange(len(c)), len(c))
    gram = equations.gram / equations.points - np.outer(means.conj(), means)
    cross = equations.cross / equations.points - np.outer(means.conj(), mean)
    tried = list[tuple[Model, Error]]()

    def is_good(model: Model) -> bool:
        error = Error.of(*(model.residuals(each, activation) for each in (validation, unused)))
        tried.append((model, error))
        return error.upper <= tolerance

    def is_within(power: float) -> bool:
        weights = reweighted(gram, cross, prices, penalty := model.penalty * 2**power, v)
        return is_good(Model(Neurons(a, c, weights), mean - means @ weights, penalty))

    is_good(model)
    if (power := next(filter(is_within, np.arange(2.0, -10, -1)), None)) is None:
        return min(tried, key=lambda each: each[1].estimate)[0]
    for step in (0.5, 0.25, 0.125, 0.0625):
        power += step * is_within(power + step)
    return next(each for each, error in reversed(tried) if error.upper <= tolerance)


def _grown(
    lasso: Lasso, model: Model, factor: float, generator: np.random.Generator, most_atoms: int
) -> Model:
    """The next model, whose λ is `factor` times lower."""
    atoms, residuals = model.atoms, model.residuals(Samples(lasso.x, lasso.y), lasso.activation)
    residuals -= residuals.mean(axis=0)
    count = min(max(16, len(atoms.c) // 4), most_atoms - len(atoms.c))
    places = candidates.proposed(lasso, atoms, residuals, _CANDIDATES, generator)
    places, masses, entry = candidates.chosen(lasso, places, residuals, max(count, 1))
    if len(atoms.c):
        places = np.vstack([model.places, places[:count]])
        masses = np.append(lasso.masses(atoms), masses[:count])
    if not (len(places) and entry):  # the residual has nothing that any neuron sees
        return model._replace(penalty=0)
    return refitted(lasso, places, masses, (model.penalty if len(atoms.c) else entry) / factor)
