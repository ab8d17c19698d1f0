"""Move a network's directions and biases, by variable projection.

The outer weights are always those of a ridge fit, so the error is a function of (a, c) alone.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import RunError
from ridgemc.networks.activations import Activation
from ridgemc.networks.blas import serial_blas
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.least_squares import NormalEquations, Points, penalties, squared_lengths
from ridgemc.optimize.selection import select

_FAILURES = RunError, np.linalg.LinAlgError  # of a trial step that has gone too far


class State(NamedTuple):
    places: Array  # rows (a, c)
    v: Array
    bias: Array
    features: Array  # centred and weighted, with a row for each neuron
    solve: Callable[[Array], Array]  # by their Gram matrix, with the ridge
    residuals: Array  # weighted
    loss: float

    @property
    def neurons(self) -> Neurons:
        return Neurons(self.places[:, :-1], self.places[:, -1], self.v)


class Projection:
    """The loss is Σ weights · ‖residual‖² + ridge · ‖v‖², for inputs x of a size near 1."""

    def __init__(
        self,
        x: Array,
        y: Array,
        activation: Activation,
        has_bias: bool,
        ridge: float,
        weights: Array | None = None,
        moves_c: bool = True,
    ) -> None:
        self._has_bias, self._ridge, self._evaluator = has_bias, ridge, Evaluator(x, activation)
        self._roots = None if weights is None else np.sqrt(weights / weights.mean())
        self._affine = np.vstack([x.T, np.full(len(x), float(moves_c))])
        self._difference = 0.01 if activation.degree else 1e-6  # a kink is best seen blurred
        targets, self._mean = self._centred(y.T.copy())
        self._targets, self.damping = targets.T, 1e-2

    def at(self, places: Array) -> State:
        features, means = self._centred(self._features(places))
        gram = features.conj() @ features.T
        for least in 10.0 ** np.arange(-14, 1, 2):  # rounding may leave the matrix indefinite
            lambdas = np.maximum(self._ridge, least * gram.diagonal().real) + 1e-300
            with suppress(np.linalg.LinAlgError):
                solve = _solver(gram + np.diag(lambdas))
                break
        else:
            raise RunError("the Gram matrix of the fitting points has overflowed")
        v = solve(features.conj() @ self._targets)
        residuals = self._targets - features.T @ v
        loss = squared_lengths(residuals).sum() + lambdas @ squared_lengths(v)
        return State(places, v, self._mean - means @ v, features, solve, residuals, float(loss))

    def gauss_newton(self, state: State) -> Iterator[State]:
        """Damped steps with Kaufman's Jacobian, each of which lowers the loss."""
        size, self.damping = len(self._affine), min(self.damping, 1.0)
        while self.damping < 1e4:
            slopes, descent = self._slopes(state)
            columns = (slopes[:, None] * self._affine).reshape(descent.size, -1)
            cross = state.features.conj() @ columns.T
            gram = columns.conj() @ columns.T - cross.conj().T @ state.solve(cross)
            if self._has_bias:
                sums = columns.sum(axis=1) if self._roots is None else columns @ self._roots
                gram -= np.outer(sums.conj(), sums / columns.shape[1])
            hessian = (gram * np.kron(state.v.conj() @ state.v.T, np.ones((size, size)))).real
            unit = np.median(abs(hessian.diagonal())) * np.eye(len(hessian))
            tried = state
            while self.damping < 1e4 and not tried.loss < state.loss:
                with suppress(*_FAILURES):
                    step = _solver(hessian + self.damping * unit)(descent.ravel())
                    tried = self.at(state.places + step.reshape(descent.shape))
                self.damping *= 4
            if tried.loss < state.loss:
                state, self.damping = tried, self.damping / 12
                yield state

    def quasi_newton(self, start: State, steps: int, goes_on: Callable[[State], bool]) -> State:
        """L-BFGS, for many parameters. `goes_on` sees each step's result."""
        from scipy.optimize import minimize

        if not (start.loss and start.v.any()):
            return start
        best = start
        latest, sizes = start, np.sqrt(squared_lengths(start.v))[:, None]
        typical = (sizes + 0.1 * sizes.mean()) * sizes.mean()
        uses = np.sqrt(np.mean(start.places**2, axis=0))  # a coordinate of little use moves little
        uses = np.append(uses[:-1] / (uses[:-1].max() or 1), 1).clip(1e-3)
        units = np.sqrt(start.loss / len(self._targets) * uses / typical)

        def objective(shift: Array) -> tuple[float, Array]:
            nonlocal latest
            try:
                if shift.any():
                    latest = self.at(start.places + units * shift.reshape(start.places.shape))
            except _FAILURES:
                return 1e6, 0 * shift
            gradient = -2 * self._slopes(latest)[1] * units
            return latest.loss / start.loss, gradient.ravel() / start.loss

        def after_step(_: Array) -> None:
            nonlocal best
            best = latest
            if not goes_on(latest):
                raise StopIteration

        how: dict[str, Any] = {"method": "L-BFGS-B", "jac": True, "callback": after_step}
        how["options"] = {"maxiter": steps, "ftol": 0, "gtol": 0}
        with serial_blas():
            minimize(cast("Any", objective), np.zeros(start.places.size), **how)
        return best

    def widened(self, places: Array, pool: Array, width: int) -> State:
        """With those of the places `pool` that lower the loss most."""
        everything = np.vstack([places, pool])
        features, _ = self._centred(self._features(everything))
        equations = NormalEquations.of(Points(features, self._targets))
        energy = float(np.median(equations.energies)) or 1.0
        lambdas = penalties(max(self._ridge / energy, 1e-10), equations.energies, energy)
        count, centre = min(width, len(everything)), np.zeros((len(everything), 1))
        return self.at(
            everything[select(equations, count, lambdas, centre, False, range(len(places)))]
        )

    def narrowed(self, state: State, width: int) -> State:
        """Without the neurons whose loss, one after the other, raises the loss least."""
        v, inverse, kept = state.v, state.solve(np.eye(len(state.v))), np.ones(len(state.v), bool)
        for _ in range(len(v) - width):
            rises = squared_lengths(v) / (abs(inverse.diagonal()) + 1e-300)
            worst = np.where(kept, rises, np.inf).argmin()
            column, kept[worst] = inverse[:, worst] / inverse[worst, worst], False
            v, inverse = v - np.outer(column, v[worst]), inverse - np.outer(column, inverse[worst])
        return self.at(state.places[kept])

    def _features(self, places: Array, shift: float = 0) -> Array:
        return self._evaluator.features(places[:, :-1], places[:, -1] + shift)

    def _slopes(self, state: State) -> tuple[Array, Array]:
        """β′ at each neuron and row, weighted; and half the loss's steepest descent."""
        slopes = self._features(state.places, self._difference)
        slopes -= self._features(state.places, -self._difference)
        slopes *= (1 if self._roots is None else self._roots) / (2 * self._difference)
        return slopes, (state.v @ state.residuals.conj().T * slopes).real @ self._affine.T

    def _centred(self, rows: Array) -> tuple[Array, Array]:
        """In place, and weighted; and the means that were taken off."""
        weights = np.ones(rows.shape[1]) if self._roots is None else self._roots**2
        means = rows @ weights * (self._has_bias / len(weights))
        rows -= means[:, None]
        if self._roots is not None:
            rows *= self._roots
        return rows, means


def _solver(matrix: Array) -> Callable[[Array], Array]:
    from scipy.linalg import cho_factor, cho_solve

    with serial_blas():
        factor = cho_factor(matrix, check_finite=False)
    return serial_blas()(partial(cho_solve, factor, check_finite=False))
