"""A target function, of which only its values and a bound on its second derivatives are known."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np

from ridgemc.certificates.enclosure import Enclosure
from ridgemc.certificates.parts import EPS, Part
from ridgemc.common.arrays import Array
from ridgemc.errors import InputError
from ridgemc.inputs.generated import Ball, Box

_NOISE = 64 * EPS  # of the largest value, by which any may be off


class CurvedPart(Part):
    """The plane through some values near the centre. All are taken within the set."""

    highest_order, terms = 4, 100

    def __init__(self, values: Callable[[Array], Array], curvature: float, region: Box) -> None:
        """`curvature` bounds the norm of each second partial derivative."""
        self._values, self._curvature, self._region = values, curvature, region
        self._lengths = np.asarray(abs(region.edges).sum(axis=1))
        self.importance = np.where(
            self._lengths, np.inf, 0
        )  # no slope is known, so none is dropped
        self._kept = np.arange(len(self._lengths))
        x = region.scattered(64)
        self._size = np.linalg.norm(values(x), axis=1).max()
        self._blur = 4 * EPS * (abs(region.middle).sum() + len(self._lengths) * self._lengths.sum())

    def on_axes(self, kept: Array) -> Self:
        part = copy.copy(self)
        part._kept = kept
        return part

    def enclose(self, enclosure: Enclosure) -> None:
        (centres, halves), lengths = enclosure.cells, self._lengths[self._kept, None]
        steps, anchors = halves / 4, centres
        if isinstance(self._region, Ball):
            room = 1 - 1e-12 - steps.max(axis=0)
            anchors = centres * (room / np.maximum(np.linalg.norm(centres, axis=0), room))
        own = self._at(anchors)
        above, below = (
            np.array(
                [self._at(anchors + sign * axis[:, None] * steps) for axis in np.eye(len(steps))]
            )
            for sign in (1, -1)
        )
        slopes = (above - below) / (2 * steps[:, None])
        # Inputs are rounded too, which moves a value by the slope.
        steepest = (np.linalg.norm(slopes, axis=1) / np.where(lengths, lengths, 1)).max(axis=0)
        steepest += self._curvature * (lengths * halves).sum(axis=0)
        noise = _NOISE * np.maximum(self._size, np.linalg.norm(own, axis=0)) + self._blur * steepest
        self._check(np.linalg.norm(above + below - 2 * own, axis=1), lengths * steps, noise)

        shifts = centres - anchors
        enclosure.coefficients[0] += own + (slopes * shifts[:, None]).sum(axis=0)
        enclosure.coefficients[enclosure.basis.degrees[1]] += slopes * halves[:, None]
        reach = halves + abs(shifts)
        bending = (lengths * reach).sum(axis=0) ** 2 + (lengths**2 * reach * steps).sum(axis=0)
        rest = self._curvature / 2 * bending + noise * (1 + (reach / steps).sum(axis=0))
        enclosure.add_rest(rest, lengths * halves)

    def _at(self, points: Array) -> Array:
        coefficients = np.zeros((points.shape[1], len(self._lengths)))
        coefficients[:, self._kept] = points.T
        return self._values(self._region.embed(coefficients)).T

    def _check(self, bends: Array, steps: Array, noise: Array) -> None:
        if (wrong := bends > self._curvature * steps**2 * (1 + 1e-9) + 4 * noise).any():
            ratio = (bends[wrong] / (steps[wrong] ** 2 * self._curvature + 1e-300)).max()
            raise InputError(
                f"curvature is too small: the function's second differences are {ratio:.3g} times "
                "as large; raise it, and compute the function in double precision"
            )
