"""Linear combinations of measures, and the split into non-negative parts."""

import cmath
from collections.abc import Iterator
from numbers import Complex
from typing import Annotated

import numpy as np
from pydantic import Field

from ridgemc.common.arrays import Array
from ridgemc.common.folder import Folder
from ridgemc.common.spec import Spec
from ridgemc.errors import InputError, located
from ridgemc.measures.atoms import Atoms
from ridgemc.measures.base import AnyMeasure, Measure, MeasureSpec
from ridgemc.measures.mixture import Mixture, Terms
from ridgemc.measures.weighted import Weighted
from ridgemc.networks.activations import Activation
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling.sources import Source

_PHASES = (1, -1, 1j, -1j)


class TermSpec(Spec):
    measure: AnyMeasure
    real: float = 1.0
    imag: float = 0.0


class SumSpec(MeasureSpec):
    terms: Annotated[list[TermSpec], Field(min_length=1)]

    def build(self, folder: Folder) -> Measure:
        terms = []
        for number, term in enumerate(self.terms):
            with located(f"terms.{number}"):
                terms.append((complex(term.real, term.imag), term.measure.build(folder)))
        return combine(terms)

    def nested(self) -> Iterator[MeasureSpec]:
        yield from (self, *(each for term in self.terms for each in term.measure.nested()))


def combine(terms: Terms) -> Measure:
    """Σ α_k Γ_k. Atoms combine exactly, so that those in the same place can cancel."""
    _check(terms)
    biases = [_plain(factor) * part.bias for factor, part in terms if part.bias is not None]
    bias = np.asarray(sum(biases)) if biases else None
    flat = [
        (_plain(factor * inner), part)
        for factor, measure in terms
        for inner, part in (measure.terms if isinstance(measure, Mixture) else [(1, measure)])
    ]
    atoms = [(factor, part) for factor, part in flat if isinstance(part, Atoms)]
    if len(atoms) < len(flat) or len({part.origin[1] for _, part in atoms}) > 1:
        return Mixture(flat, bias)
    scaled = [part.neurons._replace(v=factor * part.neurons.v) for factor, part in atoms]
    return _atoms_like(atoms[0][1], Neurons(*map(np.concatenate, zip(*scaled, strict=True))), bias)


def split(measure: Measure) -> tuple[Measure, ...]:
    if not measure.scalar:
        raise InputError("only a measure with real or complex scalar weights can be split")
    if not isinstance(measure, Atoms):
        return tuple(_Part(measure, phase) for phase in _PHASES)
    neurons = measure.neurons
    parts = (neurons._replace(v=_along(neurons.v, phase)) for phase in _PHASES)
    return tuple(_atoms_like(measure, part, None) for part in parts)


class _Part(Weighted):
    """The positive part of Re(Γ / phase), as a density against the draws of Γ."""

    def __init__(self, whole: Measure, phase: complex) -> None:
        self._whole, self._phase = whole.for_qmc(), phase
        self._take_spaces(whole)
        self.estimate_draws = whole.estimate_draws
        if isinstance(whole, Weighted):
            self.bound = whole.bound

    def propose(self, source: Source) -> Neurons:
        a, c, w = self._whole.draw(source)
        return Neurons(a, c, _along(w, self._phase))

    def check(self, activation: Activation) -> None:
        super().check(activation)
        self._whole.check(activation)

    def _arguments(self) -> dict[str, object]:
        return {"whole": self._whole, "phase": self._phase}


def _along(weights: Array, phase: complex) -> Array:
    return np.asarray(np.maximum((weights / phase).real, 0))


def _atoms_like(model: Atoms, neurons: Neurons, bias: Array | None) -> Atoms:
    atoms = Atoms(**model.layer(neurons)._replace(bias=bias)._asdict())
    atoms.origin = model.origin
    return atoms


def _plain(factor: complex) -> complex:
    """A real factor as a float, so that real measures stay real."""
    return complex(factor) if factor.imag else float(factor.real)


def _check(terms: Terms) -> None:
    first = terms[0][1]
    for factor, part in terms:
        if not (isinstance(factor, Complex) and cmath.isfinite(factor)):
            raise InputError(f"a measure can be multiplied by a finite number, not {factor!r:.60}")
        if not isinstance(part, Measure):
            raise InputError(f"a measure can be added to a measure, not to {part!r:.60}")
        for name in ("inputs", "outputs"):
            mine, theirs = getattr(first, name), getattr(part, name)
            if not mine.same_as(theirs):
                raise InputError(
                    f"the parts of a sum must share their {name}, but these differ in dimension "
                    f"({mine.dim} and {theirs.dim}) or in quadrature weights"
                )
