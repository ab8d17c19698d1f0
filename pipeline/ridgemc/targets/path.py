"""Lower the penalty on total variation step by step, until validation says stop.

This is the sliding Frank–Wolfe method of Denoyelle, Duval, Peyré and Soubies: each step adds the
neurons at which the ridgelet transform of the residual is largest, and then moves them all.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.lasso import Lasso, reweighted
from ridgemc.optimize.least_squares import NormalEquations, squared_lengths
from ridgemc.targets import candidates

MOST_ATOMS = 1024
_CANDIDATES, _FIRST_ROWS, _MOST_STEPS, _PATIENCE = 1024, 2048, 60, 3
_LEAST_PENALTY = 1e-14
_CHEAP = 2**18  # atoms × rows


class Samples(NamedTuple):
    x: Array
    y: Array

    @classmethod
    def joined(cls, parts: list[Samples]) -> Samples:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: slice | Array) -> Samples:
        return Samples(self.x[rows], self.y[rows])


class Model(NamedTuple):
    atoms: Neurons
    bias: Array
    penalty: float  # the λ that it came from

    @classmethod
    def constant(cls, samples: Samples) -> Model:
        x, y = samples
        return cls(Neurons(x[:0], np.zeros(0), y[:0]), y.mean(axis=0), math.inf)

    @property
    def places(self) -> Array:
        return np.column_stack([self.atoms.a, self.atoms.c])

    def normalised(self, lasso: Lasso) -> Model:
        """The same function. Under a homogeneous activation, of neurons of root mean square 1."""
        a, c, v = self.atoms
        lengths = candidates.lengths(lasso, self.places) if len(c) else np.ones((0, 1))
        atoms = Neurons(a / lengths, c / lengths[:, 0], v * lengths**lasso.activation.degree)
        return self._replace(atoms=atoms)

    def values(self, x: Array, activation: Activation) -> Array:
        if not (len(self.atoms.c) and len(x)):
            return np.tile(self.bias, (len(x), 1))
        return np.asarray(Evaluator(x, activation).values(self.atoms) + self.bias)

    def residuals(self, samples: Samples, activation: Activation) -> Array:
        return np.asarray(samples.y - self.values(samples.x, activation))


class Error(NamedTuple):
    """A root mean square."""

    estimate: float
    upper: float  # what other inputs of the same law will hardly exceed
    squares: Array

    @classmethod
    def of(cls, residuals: Array, others: Array | None = None) -> Error:
        """`others` are from rows that were hardly fitted. They show rare large errors better."""
        squares = squared_lengths(residuals)
        pooled = squares if others is None else np.append(squares, squared_lengths(others))
        # Few rows miss the rare inputs that have the largest errors, so their spread is too small.
        margin = 3.5 * pooled.std() / math.sqrt(len(squares)) + 100 * pooled.mean() / len(pooled)
        return cls(math.sqrt(squares.mean()), math.sqrt(pooled.mean() + margin), squares)

    def beats(self, other: Error) -> bool:
        """By more than chance, or few rows would favour some overfitted model."""
        gains = other.squares - self.squares
        is_sure = gains.mean() > 1.5 * gains.std() / math.sqrt(len(gains))
        return bool(is_sure or self.estimate < 0.8 * other.estimate)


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
