"""Matérn's correlation, for random fields and for kernel models."""

import math

import numpy as np

from ridgemc.common.arrays import Array


def matern(distances: Array, nu: float) -> Array:
    """Matérn's correlation at these distances, in units of the length scale."""
    from scipy.special import kv

    z = math.sqrt(2 * nu) * distances
    if nu in (0.5, 1.5, 2.5):
        return np.asarray((1 + z * (nu > 1) + z * z * ((nu > 2) / 3)) * np.exp(-z))
    with np.errstate(all="ignore"):
        values = 2 ** (1 - nu) / math.gamma(nu) * z**nu * kv(nu, z)
    return np.where(np.isfinite(values) & (z**nu > 0), values, z < 1)
