"""Γ = γ · N(0, I) with γ(a) = cos(a₁) exp(−i · shift · a₂), whose integral is two bells."""

import numpy as np
from scipy.special import ndtri

import ridgemc


def wave(dim, shift):
    def gamma(a, c):
        return np.cos(a[:, 0]) * np.exp(-1j * shift * a[:, 1])

    def reference(x):  # under exp(iu); leave it out, and it is estimated
        first, second = np.eye(dim)[:2]
        centres = (shift * second - first, shift * second + first)
        return sum(np.exp(-((x - centre) ** 2).sum(axis=1) / 2) for centre in centres) / 2

    base = ridgemc.BaseLaw(uniforms=dim, transform=lambda u: (ndtri(u), 0))
    return ridgemc.Density(base, gamma, bound=1, reference=reference)
