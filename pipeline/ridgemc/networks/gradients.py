"""Derivatives of a network with respect to its input."""

from collections.abc import Callable

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.networks.activations import Activation
from ridgemc.networks.neurons import Neurons

_RUN = 1024  # neurons whose slopes stay in cache


def gradient(neurons: Neurons, activation: Activation, x: Array, covectors: Array) -> Array:
    """∇ Re Σ_k covectors[i, k] f_k(x) at each x_i, for f = Σ v_j β(a_j · x + c_j): (M, d)."""
    total = np.zeros(x.shape)
    for start in range(0, len(neurons.a), _RUN):
        a, c, v = neurons.take(slice(start, start + _RUN))
        arguments = x @ a.T
        arguments += c
        pulls = covectors * v.T if v.shape[1] == 1 else covectors @ v.T  # BLAS is slow at this
        total += (activation.slope(arguments) * pulls).real @ a
    return total


def difference_gradient(
    function: Callable[[Array], Array], x: Array, covectors: Array, step: float
) -> Array:
    """The same for any function, by central differences."""
    shifts = (step * np.eye(1, x.shape[1], axis) for axis in range(x.shape[1]))
    rises = [((function(x + each) - function(x - each)) * covectors).real for each in shifts]
    return np.asarray(np.column_stack([each.sum(axis=1) for each in rises]) / (2 * step))
