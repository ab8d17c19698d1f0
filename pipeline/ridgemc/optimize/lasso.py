"""Least squares with a penalty on total variation, over the weights and the neurons' places.

It minimises ½ mean ‖Σ v_j β(a_j · x + c_j) + bias − y‖² + λ Σ κ_j ‖v_j‖. As in Poon and Peyré's
"Smooth bilevel programming for sparse regularization", each mass κ_j ‖v_j‖ is the square of a free
number u_j. For given u the weights are a ridge fit, and what is left is smooth in (a, c, u).
"""

from typing import Any

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import RunError
from ridgemc.networks.activations import Activation
from ridgemc.networks.blas import serial_blas
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.least_squares import squared_lengths

_DIFFERENCE = 1e-6  # a second pass of the kernel is faster than any formula for the slope


class Lasso:
    """On inputs x (M, d) and targets y (M, m), both of a size near 1."""

    def __init__(self, x: Array, y: Array, activation: Activation) -> None:
        self.x, self.y, self.activation = x, y, activation
        self.features = Evaluator(x, activation).features
        self._affine = np.column_stack([x, np.ones(len(x))])
        self._centred = y - y.mean(axis=0)
        self._size = float(abs(activation(np.linspace(-2, 2, 41)[None])).max()) or 1.0
        # Without a price on ‖a‖, tanh turns into a step, and many inputs into noise.
        self._steepness = min(3e-4 * float(x.clip(-5, 5).var(axis=0).sum()), 0.05)

    def prices(self, a: Array, features: Array) -> Array:
        """κ grows with a neuron's mean square, as the variance of sampling does.

        So the cheapest of a ReLU neuron's scales costs its root mean square.
        """
        squares = squared_lengths(features) / (len(self.x) * self._size**2)
        steepness = np.log1p(self._steepness * squared_lengths(a))
        return np.asarray(self._size * (1 + squares + steepness) / 2)

    def masses(self, neurons: Neurons) -> Array:
        prices = self.prices(neurons.a, self.features(neurons.a, neurons.c))
        return np.asarray(prices * np.sqrt(squared_lengths(neurons.v)))

    def slid(self, places: Array, masses: Array, penalty: float, steps: int) -> Neurons:
        """After so many steps of L-BFGS from these places (a, c) and masses."""
        from scipy.optimize import minimize

        # Light neurons must move farther for the same effect.
        units = 0.5 * (masses[:, None] + 0.01 * masses.mean()) ** -0.4
        units = np.hstack([units.repeat(places.shape[1], axis=1), np.ones_like(units)])
        start = np.column_stack([places, np.sqrt(masses)])

        def objective(shift: Array) -> tuple[float, Array]:
            try:
                value, gradient, _ = self._solved(
                    start + units * shift.reshape(units.shape), penalty
                )
            except (RunError, np.linalg.LinAlgError):  # a trial step has overflowed
                return 1e6 / penalty, 0 * shift
            return value, (gradient * units).ravel()

        options: Any = {"maxiter": steps, "maxfun": 2 * steps, "maxcor": 20, "ftol": 0, "gtol": 0}
        origin = np.zeros(start.size)
        with serial_blas():
            shift = minimize(objective, origin, jac=True, method="L-BFGS-B", options=options).x
        end = start + units * shift.reshape(units.shape)
        return Neurons(end[:, :-2], end[:, -2], self._solved(end, penalty)[2])

    def _solved(self, parameters: Array, penalty: float) -> tuple[float, Array, Array]:
        """For rows (a, c, u): the objective over λ, its gradient, and the weights."""
        a, c, roots = parameters[:, :-2], parameters[:, -2], parameters[:, -1]
        count, features = len(self.x), self.features(a, c)
        prices, means = self.prices(a, features), features.mean(axis=1)
        adjoint = features.conj()
        gram = adjoint @ features.T / count - np.outer(means.conj(), means)
        v = _ridge_fit(gram, adjoint @ self._centred / count, roots / prices, penalty)
        residuals = self._centred - features.T @ v + means @ v
        pulls = squared_lengths(adjoint @ residuals) / (count * penalty * prices) ** 2
        value = squared_lengths(residuals).mean() / penalty + roots**2 @ (1 + pulls)

        by_price = roots**2 * pulls / prices
        slopes = self.features(a, c + _DIFFERENCE)
        slopes -= features
        factors = adjoint * (by_price / self._size)[:, None]
        factors = factors - (v / penalty) @ residuals.conj().T
        by_place = (factors * slopes).real @ self._affine / (count * _DIFFERENCE)
        by_length = self._size * self._steepness / (1 + self._steepness * squared_lengths(a))
        by_place[:, :-1] += (by_price * by_length)[:, None] * a
        return value / 2, np.column_stack([by_place, roots * (1 - pulls)]), v


def reweighted(gram: Array, cross: Array, prices: Array, penalty: float, v: Array) -> Array:
    """The weights alone, by repeated ridge fits from `v`. The sums are centred means."""
    for _ in range(8):
        v = _ridge_fit(gram, cross, np.sqrt(np.sqrt(squared_lengths(v)) / prices), penalty)
    return v


def _ridge_fit(gram: Array, cross: Array, scales: Array, penalty: float) -> Array:
    """With the penalty λ Σ ‖v_j / scales_j‖² / 2. By LU, which rounding cannot stop."""
    matrix = gram * np.outer(scales, scales) + penalty * np.eye(len(scales))
    return np.asarray(scales[:, None] * np.linalg.solve(matrix, scales[:, None] * cross))
