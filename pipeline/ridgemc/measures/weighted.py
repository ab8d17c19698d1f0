"""Measures Γ = γλ, known through weighted draws from a base law λ."""

from __future__ import annotations

from abc import abstractmethod
from pathlib import Path

import numpy as np

from ridgemc.common.identity import Identity
from ridgemc.errors import InputError, RunError
from ridgemc.measures import estimates
from ridgemc.measures.base import Measure, Moments
from ridgemc.networks.activations import Activation
from ridgemc.networks.blas import serial_blas
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling.sources import Source

LEAST_ACCEPTANCE = 0.005
_ROUND = 1024  # proposals at a time; fixed, so that a neuron does not depend on the width


class Weighted(Measure):
    """The base law keeps every proposal with weight γ. The polar law rejects down to |Γ|."""

    law = "base"
    bound: float | None = None  # on ‖γ‖
    _moments: Moments | None = None
    _digests: dict[str, str] | None = None  # of the definition that the moments are for

    @abstractmethod
    def propose(self, source: Source) -> Neurons:
        """Draws from the base law, with weights γ."""

    @property
    def moments(self) -> Moments:
        if self._moments is None:
            with serial_blas():
                self._moments = self._estimate_moments()
        return self._moments

    def check(self, activation: Activation) -> None:
        """A user's function may have changed since its last use, with a variable that it reads."""
        if (digests := Identity("measure", self, Path.cwd()).digests) != self._digests:
            self._digests, self._moments = digests, None

    def with_law(self, law: str) -> Measure:
        if law == "polar" and self.bound is None:
            raise InputError("the polar law needs a bound on ‖γ‖; give one, or use law = 'base'")
        return self if law == self.law else self.replaced(law=law, _moments=None)

    def for_qmc(self) -> Measure:
        return self.with_law("base")

    def draw(self, source: Source) -> Neurons:
        if self.law == "base":
            return self.propose(source)
        variation = self.total_variation
        if not variation or not source.count:
            a, c, gamma = self.propose(source)
            return Neurons(a, c, 0 * gamma)
        accepted, found = [], 0
        while found < source.count:
            accepted.append(self._accept(source.independent(_ROUND), variation))
            found += len(accepted[-1].c)
        neurons = Neurons(*map(np.concatenate, zip(*accepted, strict=True)))
        return neurons.take(slice(source.count))

    def _accept(self, source: Source, variation: float) -> Neurons:
        proposals = self.propose(source)
        sizes = self.outputs.norms(proposals.v)
        kept = source.uniforms(1)[:, 0] * self._checked_bound(sizes.max(), RunError) < sizes
        a, c, gamma = proposals.take(kept)
        return Neurons(a, c, gamma * (variation / sizes[kept, None]))

    def _checked_bound(self, largest: float, failure: type[Exception]) -> float:
        assert self.bound is not None
        if largest > self.bound * (1 + 1e-12):
            raise failure(f"‖γ‖ reaches {largest:.6g}, above its bound {self.bound:.6g}")
        return self.bound

    @property
    def _moment_draws(self) -> int:
        return self.estimate_draws

    def _estimate_moments(self) -> Moments:
        if self.law == "base":  # here the moments enter the bound alone, not the networks
            return estimates.base_moments(self, self._moment_draws)
        draws = estimates.Draws.of(self.for_qmc(), self.estimate_draws)
        weights = draws.weights
        bound, variation = self._checked_bound(weights.max(), InputError), weights.mean()
        if 0 < variation < LEAST_ACCEPTANCE * bound:
            raise InputError(
                f"rejection would accept only {variation / bound:.3%} of its draws, and "
                f"{LEAST_ACCEPTANCE:.1%} is the least allowed; the largest ‖γ‖ seen is "
                f"{weights.max():.3g} and the bound {bound:.3g}; tighten it, or use law = 'base'"
            )
        return estimates.polar_moments(draws)
