"""The layer F(x) = ∫ b_y β(⟨g_y, x⟩) dy on L²(0, 1), for the Green function of 1 − d²/dt²,

    g_y(t) = sinh(min(y, t)) sinh(1 − max(y, t)) / sinh 1.

The output `function` has b_y = g_y, and `mean` has its integral. Inner products use the midpoint
rule, while y is continuous. On either side of y, g_y is a multiple of one fixed function, so every
product with it is two prefix sums.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from ridgemc.common.arrays import Array, in_chunks
from ridgemc.common.folder import Folder
from ridgemc.common.spec import AnyCase, Dimension, validated
from ridgemc.errors import InputError, RunError
from ridgemc.measures.base import Measure, MeasureSpec, Moments, Reference
from ridgemc.measures.gaussian import principal_basis
from ridgemc.measures.green import Green
from ridgemc.measures.tabulated import Tabulated
from ridgemc.measures.terms import Ridges, Term, Unknown
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.kernels.taylor import derivative_size
from ridgemc.networks.neurons import Neurons
from ridgemc.networks.spaces import Space
from ridgemc.sampling.sources import Source

_MOST_PIECES = 2**18
_FEWEST_SWEPT = 32  # outputs, from which two sweeps beat the dense kernel


class DirichletSpec(MeasureSpec):
    nodes: Annotated[Dimension, Field(le=2**16)]
    output: Annotated[Literal["mean", "function"], AnyCase] = "mean"

    def build(self, folder: Folder) -> Measure:
        return Dirichlet(self.nodes, self.output)


class Dirichlet(Measure):
    def __init__(self, nodes: int, output: str = "mean") -> None:
        spec = validated(DirichletSpec, {"kind": "dirichlet", "nodes": nodes, "output": output})
        self._green = green = Green(spec.nodes)
        self.inputs, self.scalar = Space.on_grid(spec.nodes), spec.output == "mean"
        self.outputs = Space(1) if self.scalar else self.inputs
        self._law = Tabulated(_mean_weight if self.scalar else green.norms, 0, 1)
        self._moments = Moments.polar(self._law.mass, self._law.mean(lambda y: green.norms(y) ** 2))
        self._basis_sums: tuple[Array, Array] | None = None

    @property
    def moments(self) -> Moments:
        return self._moments

    def draw(self, source: Source) -> Neurons:
        y = self._places(source)
        return self._neurons(y, self._green.values(y, 1 / self.inputs.dim))

    def draw_in_span(self, source: Source) -> Neurons:
        y = self._places(source)
        return self._neurons(y, self._directions(y))

    def summed_draws(self, source: Source, evaluator: Evaluator, ends: Array) -> Array | None:
        if self.outputs.dim < _FEWEST_SWEPT:
            return None
        green, y = self._green, self._places(source)
        features = evaluator.features(self._directions(y), np.zeros(len(y)))
        return green.superposed(y, self._law.mass / green.norms(y), features, ends.tolist())

    def find_basis(self, span: Array) -> Array:
        return principal_basis(span)

    def in_basis(self, basis: Array) -> Measure:
        return self.replaced(projection=basis, _basis_sums=self._green.prefix_sums(basis))

    def reference(self, x: Array, activation: Activation) -> Reference:
        pieces = self._pieces(x, activation)
        rules = (self._green.rule(order, pieces) for order in (3, 2))
        fine, coarse = (self._integral(x, activation, *rule) for rule in rules)
        return Reference(fine, self.outputs.norms(fine - coarse))

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        green, nodes = self._green, self.inputs.dim
        y, weights = green.rule(2, self._pieces(x, activation))
        if self.scalar:
            outer = np.outer(_mean_weight(y), covectors)
        else:
            outer = nodes * green.products(y, green.prefix_sums(covectors.T))
        slopes = activation.slope(green.products(y, green.prefix_sums(x.T)))
        return np.asarray(green.superposed(y, weights / nodes, (slopes * outer).real, [len(y)])[0])

    def terms_under(self, activation: Activation, radius: float) -> Iterator[Term]:
        """A two-point Gauss rule on pieces of length at most h, on which the integrand is smooth.

        There z(y) = ⟨g_y, x⟩ and all its derivatives are at most ‖x‖, and those of b_y at most 1.
        """
        name, pieces = activation.name, max(512, math.ceil(64 * radius * (not activation.degree)))
        if pieces > _MOST_PIECES:
            raise InputError(f"inputs of size {radius:.2g} are too large to bound the quadrature")
        y, weights = self._green.rule(2, pieces)
        for rows in np.array_split(np.arange(len(y)), 1 + len(y) * self.inputs.dim // 2**22):
            a = self._green.values(y[rows], 1 / self.inputs.dim)
            b = _mean_weight(y[rows])[:, None] if self.scalar else a * self.inputs.dim
            yield Ridges(a, np.zeros(len(a)), weights[rows, None] * b, name)
        if name == "relu":  # Peano's kernel, times the variation of the integrand's slope
            error = 0.0224 * 3.2 * radius / pieces**2
        else:  # Faà di Bruno's formula for the fourth derivative
            sizes = [derivative_size(name, n) * radius**n for n in range(1, 5)]
            error = (abs(activation.at_zero) + np.dot([16, 25, 10, 1], sizes)) / 4320 / pieces**4
        yield Unknown(np.full((1, self.outputs.dim), error))

    def _arguments(self) -> dict[str, object]:
        return {"scalar": self.scalar}

    def _places(self, source: Source) -> Array:
        return self._law.quantiles(source.uniforms(1)[:, 0])

    def _directions(self, y: Array) -> Array:
        """In the span of the inputs, if they have one."""
        if self._basis_sums is None:
            return self._green.values(y, 1 / self.inputs.dim)
        return self._green.products(y, self._basis_sums)

    def _neurons(self, y: Array, a: Array) -> Neurons:
        mass = self._law.mass
        if self.scalar:
            return Neurons(a, np.zeros(len(y)), np.full((len(y), 1), mass))
        return Neurons(a, np.zeros(len(y)), self._green.values(y, mass / self._green.norms(y)))

    def _pieces(self, x: Array, activation: Activation) -> int:
        """So many that ⟨g_y, x⟩ moves little on each, and skips no feature of the activation."""
        steepest = 0 if activation.degree else abs(x).mean(axis=1).max()  # |∂g_y / ∂y| ≤ 1
        if steepest > _MOST_PIECES:
            raise RunError(
                f"inputs of size {steepest:.2g} are too large for this measure's quadrature"
            )
        return max(512, math.ceil(steepest))

    def _integral(self, x: Array, activation: Activation, y: Array, weights: Array) -> Array:
        green = self._green

        def integrate(rows: Array) -> Array:
            features = activation(green.products(y, green.prefix_sums(rows.T)))
            if self.scalar:
                return np.asarray((weights * _mean_weight(y)) @ features)[:, None]
            return np.asarray(green.superposed(y, weights, features, [len(y)])[0])

        return in_chunks(integrate, x, len(y))


def _mean_weight(y: Array) -> Array:
    return np.asarray(1 - np.cosh(y - 0.5) / math.cosh(0.5))
