"""A network's error as a sum of parts, in the coefficients that matter, and its bounds on cells."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ridgemc.certificates import ridges
from ridgemc.certificates.bells import BellsPart
from ridgemc.certificates.curved import CurvedPart
from ridgemc.certificates.enclosure import Enclosure
from ridgemc.certificates.parts import EPS, Part
from ridgemc.certificates.ridges import RidgePart
from ridgemc.certificates.smoothed import SmoothedPart
from ridgemc.common.arrays import Array, real_columns
from ridgemc.inputs.generated import Ball, Box
from ridgemc.measures.atoms import merged
from ridgemc.measures.terms import Bells, Ridges, Smoothed, Term, Unknown
from ridgemc.networks.activations import ACTIVATIONS
from ridgemc.networks.expansion import Cells
from ridgemc.networks.kernels.on_cells import LANES
from ridgemc.networks.kernels.taylor import as_real
from ridgemc.networks.monomials import Monomials, monomials
from ridgemc.networks.neurons import Neurons
from ridgemc.networks.spaces import Space
from ridgemc.sampling.streams import Stream

MOST_AXES = 48
_MOST_MONOMIALS = {8: 100, 6: 100, 4: 220, 3: 300}  # for each order above 2
_FEW_OUTPUTS = 8


class Curved(NamedTuple):
    """A function that the error has with a minus sign."""

    function: Callable[[Array], Array]
    curvature: float


class Bounds(NamedTuple):
    """For each cell."""

    upper: Array  # without the margin
    central: Array  # at most the error at its centre
    blame: Array  # (axes, cells)


@dataclass(frozen=True)
class Error:
    parts: list[Part]
    constant: Array
    axes: Array  # the coefficients that cells divide
    basis: Monomials
    is_ball: bool
    margin: float  # for rounding, quadrature, and the other coefficients
    height: float  # the sum of its parts' largest norms

    @classmethod
    def of(
        cls,
        terms: Iterable[Term],
        constant: Array,
        curved: Curved | None,
        region: Box,
        outputs: Space,
        spare: float,
    ) -> Error:
        """The constant has the error's type. About `spare` may be given away for cheaper cells."""
        columns = partial(_columns, outputs, constant.dtype)
        parts, margin = _parts(terms, region, outputs, columns)
        if curved:
            curvature = curved.curvature * float(outputs.norms(np.ones(outputs.dim)))
            parts.append(CurvedPart(partial(_negated, columns, curved.function), curvature, region))
        constant = columns(constant[None])[0]
        networks = [part for part in parts if isinstance(part, RidgePart)]
        if len(constant) > _FEW_OUTPUTS and len(networks) == len(parts):
            networks, constant, lost = ridges.in_fewer_outputs(networks, constant, spare / 4)
            parts, margin = [*networks], margin + lost
        importance = np.sum([part.importance for part in parts], axis=0)
        order = np.argsort(-importance, kind="stable")
        tails = np.sqrt(np.cumsum(importance[order[::-1]] ** 2))
        axes = order[: min(max(1, (tails > spare).sum()), MOST_AXES)]
        margin += 100 * EPS * (size := float(np.linalg.norm(constant)))
        height = size + margin + sum(part.height + part.margin for part in parts)
        parts = [part.on_axes(axes) for part in parts]
        margin += sum(part.margin for part in parts)
        basis = monomials(len(axes), _order(parts, len(axes), len(constant)))
        return cls(parts, constant, axes, basis, isinstance(region, Ball), margin, height)

    @property
    def cell_seconds(self) -> float:
        """On one core. It sets budgets and rounds, so it must not depend on the machine."""
        terms, sums = sum(part.terms for part in self.parts), self.basis.count * len(self.constant)
        return 1e-6 + 2e-8 * sums + terms * (8e-9 + 8e-11 * (sums + 3 * self.basis.dim))

    @property
    def ceiling(self) -> float:
        """A crude bound on the whole set, for when cells stay too large for polynomials."""
        if math.isinf(swing := sum(part.swing for part in self.parts)):
            return self.height
        middle = Cells(np.zeros((len(self.axes), 1)), np.full((len(self.axes), 1), 2.0**-50))
        return min(float(self.bounds(middle).upper[0]) + swing + self.margin, self.height)

    def bounds(self, cells: Cells) -> Bounds:
        count = cells.centres.shape[1]
        step = 256 * max(1, min(16, 2**12 // (self.basis.count * len(self.constant))))
        step = step if self.basis.count * len(self.constant) < 2**15 else LANES
        padded = [np.pad(each, [(0, 0), (0, -count % LANES)], "edge") for each in cells]
        batches = (
            self._bounds(Cells(*(each[:, top : top + step] for each in padded)))
            for top in range(0, count, step)
        )
        return Bounds(*(np.hstack(each)[..., :count] for each in zip(*batches, strict=True)))

    def _bounds(self, cells: Cells) -> Bounds:
        enclosure = Enclosure(self.basis, len(self.constant), cells)
        enclosure.coefficients[0] = self.constant[:, None]
        for part in self.parts:
            part.enclose(enclosure)
        upper = enclosure.upper(self.is_ball)
        central = np.linalg.norm(enclosure.coefficients[0], axis=0) - enclosure.rest
        central -= sum(slack[0] for slack in enclosure.slacks.values())
        return Bounds(np.where(np.isfinite(upper), upper, np.inf), central, enclosure.blame)


def check_curvature(curved: Curved, region: Box, outputs: Space) -> None:
    """Refuse one that the function contradicts on some cells of all sizes."""
    constant = 0 * curved.function(region.rows(0, 1))[0]
    error, generator = Error.of([], constant, curved, region, outputs, 0), Stream(0).generator()
    halves = np.tile(2.0 ** -generator.integers(1, 9, 256), (len(error.axes), 1))
    error.bounds(Cells(generator.uniform(-1, 1, halves.shape) * (1 - halves), halves))


def _parts(
    terms: Iterable[Term], region: Box, outputs: Space, columns: Callable[[Array], Array]
) -> tuple[list[Part], float]:
    """Neurons of one activation become one part, in which equal ones cancel."""
    parts, margin, sums = list[Part](), 0.0, defaultdict(list)
    extents = abs(region.middle) + abs(region.edges).sum(axis=0)
    for term in terms:
        match term:
            case Ridges():
                (a, c, v), name = as_real(Neurons(*term[:3]), term.activation)
                own = Neurons(region.pull_back(a), c + a @ region.middle, columns(v))
                margin += ridges.rounding(
                    own, name, abs(c) + abs(a) @ extents, region.dim + own.a.shape[1]
                )
                sums[name].append(own)
            case Smoothed():
                units = [[1], [1j]] if ACTIVATIONS[term.activation].is_complex else [[1]]
                parts.append(SmoothedPart(term, columns(term.v * units), region))
            case Bells():
                parts.append(BellsPart(term, columns(term.v), region))
            case Unknown():
                margin += float(outputs.norms(term.v).sum())
    for name, each in sums.items():
        parts.append(
            RidgePart(merged(Neurons(*map(np.concatenate, zip(*each, strict=True)))), name, 0)
        )
    return parts, margin


def _order(parts: list[Part], axes: int, outputs: int) -> int:
    if outputs * math.comb(axes + 2, 2) > 2**13 and all(isinstance(p, RidgePart) for p in parts):
        return 1
    fitting = (n for n, most in _MOST_MONOMIALS.items() if math.comb(axes + n, n) <= most)
    return min(next(fitting, 2), *(part.highest_order for part in parts))


def _columns(outputs: Space, dtype: np.dtype[np.generic], v: Array) -> Array:
    """Rows of outputs as real columns with the plain norm."""
    scaled = v if outputs.weights is None else v * np.sqrt(outputs.weights)
    return real_columns(scaled.astype(dtype, casting="safe"))


def _negated(
    columns: Callable[[Array], Array], function: Callable[[Array], Array], x: Array
) -> Array:
    return -columns(function(x))
