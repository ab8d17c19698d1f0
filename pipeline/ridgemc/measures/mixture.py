"""Γ = Σ α_k Γ_k, drawn by choosing part k in proportion to |α_k| V_k."""

from collections.abc import Iterator, Sequence

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.measures.base import Measure, Moments, Reference
from ridgemc.measures.estimates import reference_of
from ridgemc.measures.terms import Term
from ridgemc.networks.activations import Activation
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling.sources import Source

Terms = Sequence[tuple[complex, Measure]]


class Mixture(Measure):
    """Its V is Σ |α_k| V_k: the variation of Γ if the parts are singular, and more otherwise."""

    def __init__(self, terms: Terms, bias: Array | None) -> None:
        self.terms, self.bias = terms, bias
        self._take_spaces(terms[0][1])
        laws = {part.law for _, part in terms}
        self.law = "polar" if laws == {"polar"} else "base"
        masses = np.array([abs(factor) * part.total_variation for factor, part in terms])
        masses = masses if masses.any() else np.ones(len(terms))
        self._shares = masses / masses.sum()

    @property
    def moments(self) -> Moments:
        variation = weight = size = error = sketch = 0.0
        for (factor, part), share in zip(self.terms, self._shares, strict=True):
            if share and factor:
                own = part.moments
                variation += abs(factor) * own.variation
                weight += abs(factor) ** 2 * own.weight / share
                size += abs(factor) ** 2 * own.size / share
                error, sketch = max(error, own.scale_error), sketch + own.sketch
        return Moments(variation, weight, size, error, sketch)

    def draw(self, source: Source) -> Neurons:
        choices = np.searchsorted(np.cumsum(self._shares)[:-1], source.uniforms(1)[:, 0], "right")
        drawn = []
        for number, (factor, part) in enumerate(self.terms):
            a, c, w = part.draw(source.branch(number, choices == number))
            drawn.append(Neurons(a, c, w * (factor / (self._shares[number] or 1))))
        grouped = Neurons(*map(np.concatenate, zip(*drawn, strict=True)))
        return grouped.take(np.argsort(np.argsort(choices, kind="stable")))

    def check(self, activation: Activation) -> None:
        for _, part in self.terms:
            part.check(activation)

    @property
    def is_estimated(self) -> bool:
        return any(part.is_estimated for _, part in self.terms)

    def unproved_parts(self, activation: Activation) -> Iterator[tuple[Measure, Activation]]:
        for _, part in self.terms:
            yield from part.unproved_parts(activation)

    def reference(self, x: Array, activation: Activation) -> Reference:
        """Only the parts that must be are estimated."""
        parts = [(factor, reference_of(part, x, activation)) for factor, part in self.terms]
        values = np.asarray(sum(factor * own.values for factor, own in parts))
        return Reference(values, sum(abs(factor) * own.error for factor, own in parts))

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        parts = (
            part.reference_gradient(x, activation, factor * covectors)
            for factor, part in self.terms
        )
        return np.asarray(sum(parts))

    def under(self, activation: Activation) -> Measure:
        terms = [(factor, part.under(activation)) for factor, part in self.terms]
        return self if terms == list(self.terms) else Mixture(terms, self.bias)

    def for_qmc(self) -> Measure:
        return Mixture([(factor, part.for_qmc()) for factor, part in self.terms], self.bias)

    def terms_under(self, activation: Activation, radius: float) -> Iterator[Term]:
        for factor, part in self.terms:
            for term in part.terms_under(activation, radius):
                yield term._replace(v=factor * term.v)

    def _arguments(self) -> dict[str, object]:
        parts = {f"terms.{number}": part for number, (_, part) in enumerate(self.terms)}
        return {"factors": [factor for factor, _ in self.terms], **parts}
