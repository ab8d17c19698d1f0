"""A sum of Gaussian kernels."""

import math
from typing import Self

import numpy as np

from ridgemc.certificates.distances import OfDistances
from ridgemc.certificates.enclosure import Enclosure
from ridgemc.certificates.parts import EPS
from ridgemc.common.arrays import Array
from ridgemc.inputs.generated import Box
from ridgemc.measures.terms import Bells
from ridgemc.networks.expansion import weighted_powers
from ridgemc.networks.kernels.taylor import CRAMER


class BellsPart(OfDistances):
    """About a cell's centre, each kernel is a common factor times the exponential of a line."""

    def __init__(self, term: Bells, v: Array, region: Box) -> None:
        super().__init__(region, np.full(region.dim, 1 / term.length))
        offsets = (term.centres - region.middle) / term.length
        self._a, self._squares = (self._edges @ offsets.T).T, (offsets**2).sum(axis=1)
        self._v, self._sizes, self.terms = v, np.linalg.norm(v, axis=1), 2 * len(v)
        self._slope = math.exp(-0.5) * self._sizes.sum()
        self.importance = self._slope * self._lengths
        largest = np.sqrt(self._squares) + self._lengths.sum()
        self._noise = EPS * (region.dim + len(v) + 100)
        self.margin = self._noise * float(self._sizes @ (1 + largest) ** 2)
        self.margin += self._slope * EPS * float((abs(region.middle) / term.length).sum())
        self.height = self.swing = float(self._sizes.sum())

    def on_axes(self, kept: Array) -> Self:
        part, dropped = self._split(kept)
        part._a = self._a[:, kept]
        part.margin += self._slope * math.sqrt(abs(self._block(dropped, dropped)).sum())
        return part

    def enclose(self, enclosure: Enclosure) -> None:
        basis, (centres, halves), order = enclosure.basis, enclosure.cells, enclosure.basis.order
        pulls, outputs = self._gram @ centres, self._v.shape[1]
        reach = np.sqrt((abs(self._gram) @ halves * halves).sum(axis=0))
        sums, masses = np.zeros((basis.count * outputs, len(reach))), np.zeros(len(reach))
        for top in range(0, len(self._v), 256):
            a, v, own = (each[top : top + 256] for each in (self._a, self._v, self._squares))
            squares = (own[:, None] - 2 * a @ centres + (pulls * centres).sum(axis=0)).clip(0)
            kernels = np.exp(squares / -2)
            powers = enumerate(weighted_powers(basis, a, v))
            sums += np.vstack([each @ kernels / math.factorial(n) for n, each in powers])
            decays = np.exp((np.sqrt(squares) - reach).clip(0) ** 2 / -4)
            masses += self._sizes[top : top + 256] @ decays
        exponent = self._square(enclosure, pulls) / -2
        common = np.zeros_like(exponent)
        for n in range(order, -1, -1):
            common = basis.product(common, exponent)[0] / (n + 1)
            common[0] += 1
        for k, each in enumerate(sums.reshape(basis.count, outputs, -1).swapaxes(0, 1)):
            enclosure.coefficients[:, k] += basis.product(each * enclosure.scales, common)[0]
        # The two factors grow away from the middle of the set, and cancel.
        growth = abs(self._a).max(axis=0) @ halves + abs(exponent).sum(axis=0)
        noise = self._noise * sum(growth**n / math.factorial(n) for n in range(1, order + 1))
        lagrange = CRAMER * reach ** (order + 1) / math.sqrt(math.factorial(order + 1))
        enclosure.add_rest(masses * (lagrange + noise), self._lengths[:, None] * halves)
