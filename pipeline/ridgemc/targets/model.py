"""A candidate for Γ, the rows that it is fitted to, and its error on others."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array, real_columns
from ridgemc.inputs.hashing import random_share, row_keys
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.lasso import Lasso
from ridgemc.optimize.least_squares import squared_lengths
from ridgemc.targets import candidates


class Samples(NamedTuple):
    x: Array
    y: Array

    @classmethod
    def joined(cls, parts: list[Samples]) -> Samples:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def shuffled(self, share: float, generator: np.random.Generator) -> tuple[Samples, Array]:
        """Whatever the order in which they came; and a mask of this share of the inputs."""
        keys = row_keys(self.x)
        order = np.lexsort([row_keys(real_columns(self.y)), keys])[generator.permutation(len(keys))]
        return self.take(order), random_share(keys[order], share, generator)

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
        squares = _without_a_freak(squared_lengths(residuals))
        pooled = (
            squares
            if others is None
            else np.append(squares, _without_a_freak(squared_lengths(others)))
        )
        # Few rows miss the rare inputs that have the largest errors, so their spread is too small.
        margin = 3.5 * pooled.std() / math.sqrt(len(squares)) + 100 * pooled.mean() / len(pooled)
        return cls(math.sqrt(squares.mean()), math.sqrt(pooled.mean() + margin), squares)

    def beats(self, other: Error) -> bool:
        """By more than chance, or few rows would favour some overfitted model."""
        gains = other.squares - self.squares
        is_sure = gains.mean() > 1.5 * gains.std() / math.sqrt(len(gains))
        return bool(is_sure or self.estimate < 0.8 * other.estimate)


def _without_a_freak(squares: Array) -> Array:
    """Among thousands, one row far beyond all others would drive V up, and teach nothing."""
    return squares if len(squares) < 1000 else squares.clip(max=4 * np.partition(squares, -2)[-2])
