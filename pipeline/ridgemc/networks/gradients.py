"""Derivatives of a network with respect to its input."""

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
        total += (activation.slope(x @ a.T + c) * (covectors @ v.T)).real @ a
    return total
