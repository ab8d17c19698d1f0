"""Polynomials in several variables, as arrays with a row for each monomial, by rising degree."""

import math
from functools import cache, cached_property
from itertools import combinations_with_replacement, pairwise
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array


class Monomials:
    def __init__(self, dim: int, order: int) -> None:
        self.dim, self.order = dim, order
        # Each is known by its sorted variables: t₀² t₂ is (0, 0, 2).
        named = [
            each for n in range(order + 1) for each in combinations_with_replacement(range(dim), n)
        ]
        self._places = {each: place for place, each in enumerate(named)}
        self.count = len(named)
        ends = [0, *(math.comb(dim + n, n) for n in range(order + 1))]
        self.degrees = [slice(*pair) for pair in pairwise(ends)]
        self.exponents = np.array([np.bincount(np.array(each, int), None, dim) for each in named])
        self._parents = np.array([self._places[each[:-1]] for each in named])
        self._lasts = np.array([each[-1] if each else 0 for each in named])
        # The multiples of one monomial by each later variable follow each other.
        edges = [1, *(np.flatnonzero(np.diff(self._parents[1:])) + 2).tolist(), self.count]
        self._families = [(i, j, self._parents[i], self._lasts[i]) for i, j in pairwise(edges)]
        self.squares = [self._places.get((k, k), 0) for k in range(dim)]  # where t_k² is
        # A monomial lies between this and 1, and each variable has a share of its degree.
        self.least = -(self.exponents % 2).max(axis=1, keepdims=True)
        self.shares = self.exponents / self.exponents.sum(axis=1, keepdims=True).clip(1)
        factorials = np.array([math.factorial(n) for n in range(order + 1)], float)
        self.multinomials = factorials[self.exponents.sum(1)] / factorials[self.exponents].prod(1)

    def __reduce__(self) -> tuple[Any, ...]:
        return monomials, (self.dim, self.order)

    def at(self, points: Array) -> Array:
        """Their values (count, n) at points (dim, n)."""
        values = np.empty((self.count, points.shape[1]), points.dtype)
        values[0] = 1
        for start, stop, parent, first in self._families:
            np.multiply(values[parent], points[first:], out=values[start:stop])
        return values

    def quadratic(self, matrix: Array) -> Array:
        """The coefficients of tᵀ matrix t, for a symmetric one, among those of degree 2."""
        return np.asarray(matrix[self._factors] * self.multinomials[self.degrees[2]])

    def square(self, slopes: Array) -> Array:
        """The same of (slopes · t)², for slopes (dim, n)."""
        first, second = self._factors
        return np.asarray(slopes[first] * slopes[second] * self.multinomials[self.degrees[2], None])

    @property
    def _factors(self) -> tuple[Array, Array]:
        return self._lasts[self._parents[self.degrees[2]]], self._lasts[self.degrees[2]]

    def product(self, first: Array, second: Array) -> tuple[Array, Array]:
        """Up to the order, and a bound on the terms beyond it where all |t_k| ≤ 1."""
        left, right, gather = self._pairs
        ours, theirs = (
            np.array([abs(each[rows]).sum(axis=0) for rows in self.degrees])
            for each in (first, second)
        )
        beyond = (ours[1:] * theirs[:0:-1].cumsum(axis=0)).sum(axis=0)
        return gather @ (first[left] * second[right]), beyond

    @cached_property
    def _pairs(self) -> tuple[Array, Array, Any]:
        from scipy.sparse import csr_array

        named = list(self._places)
        triples = [
            (i, j, self._places[tuple(sorted(first + second))])
            for i, first in enumerate(named)
            for j, second in enumerate(named[: self.degrees[self.order - len(first)].stop])
        ]
        left, right, places = np.array(triples).T
        return left, right, csr_array((np.ones(len(left)), (places, np.arange(len(left)))))


@cache
def monomials(dim: int, order: int) -> Monomials:
    return Monomials(dim, order)
