"""The ReLU twin of a measure under the Gaussian activation, which has the same f because

exp(−u²/2) = ∫ ReLU(u − b) (b² − 1) exp(−b²/2) db.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.folder import Folder
from ridgemc.errors import InputError, located
from ridgemc.measures.base import AnyMeasure, Measure, MeasureSpec, Moments, Reference
from ridgemc.measures.tabulated import Tabulated
from ridgemc.measures.terms import Term
from ridgemc.networks.activations import ACTIVATIONS, Activation
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling.sources import Source

_BELL = ACTIVATIONS["gaussian"]


class HingeSpec(MeasureSpec):
    of: AnyMeasure

    def build(self, folder: Folder) -> Measure:
        with located("of"):
            return Hinge(self.of.build(folder))

    def nested(self) -> Iterator[MeasureSpec]:
        yield from (self, *self.of.nested())


class Hinge(Measure):
    def __init__(self, of: Measure) -> None:
        of.check(_BELL)
        self._of = of
        self._take_spaces(of)
        self.bias, self.law, self.projection = of.bias, of.law, of.projection
        self.estimate_draws = of.estimate_draws

    @property
    def moments(self) -> Moments:
        inner, mass = self._of.moments, _kinks().mass
        size = inner.size + inner.weight * _kinks().mean(np.square)
        return Moments(mass * inner.variation, mass**2 * inner.weight, mass**2 * size, *inner[3:])

    def draw(self, source: Source) -> Neurons:
        return _shifted(self._of.draw, source)

    def draw_in_span(self, source: Source) -> Neurons:
        return _shifted(self._of.draw_in_span, source)

    def check(self, activation: Activation) -> None:
        if activation.built_in != "relu":
            raise InputError(f"a hinge measure is a twin under relu, not under {activation.name}")
        self._of.check(_BELL)

    @property
    def is_estimated(self) -> bool:
        return self._of.is_estimated

    def unproved_parts(self, activation: Activation) -> Iterator[tuple[Measure, Activation]]:
        return self._of.unproved_parts(_BELL)

    def reference(self, x: Array, activation: Activation) -> Reference | None:
        return self._of.reference(x, _BELL)

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        return self._of.reference_gradient(x, _BELL, covectors)

    def for_qmc(self) -> Measure:
        return Hinge(self._of.for_qmc())

    def find_basis(self, span: Array) -> Array | None:
        return self._of.find_basis(span)

    def in_basis(self, basis: Array) -> Measure:
        return Hinge(self._of.in_basis(basis))

    def terms_under(self, activation: Activation, radius: float) -> Iterator[Term]:
        return self._of.terms_under(_BELL, radius)

    def _arguments(self) -> dict[str, object]:
        return {"of": self._of}


@cache
def _kinks() -> Tabulated:
    # ±1, where the density changes sign, are edges of cells.
    return Tabulated(lambda b: (b * b - 1) * _BELL(b), -8, 8)


def _shifted(draw: Callable[[Source], Neurons], source: Source) -> Neurons:
    b = _kinks().quantiles(source.uniforms(1)[:, 0])
    a, c, w = draw(source)
    return Neurons(a, c - b, w * np.copysign(_kinks().mass, b * b - 1)[:, None])
