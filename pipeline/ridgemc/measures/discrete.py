"""Measures with finitely many atoms, Γ = Σ w_k δ(a_k, c_k)."""

from abc import abstractmethod

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.measures.base import Measure, Moments
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.neurons import Neurons
from ridgemc.networks.spaces import Space
from ridgemc.sampling.sources import Source


class Discrete(Measure):
    """However wide, a sampled network is a table of the atoms' features and a count for each."""

    def _set_masses(self, masses: Array, sizes: Array) -> None:
        """From each atom's ‖w‖, positive unless the measure is zero, and its ‖a‖² + c²."""
        self.count = len(masses)
        self._cumulative = np.cumsum(masses)
        variation = float(self._cumulative[-1])
        self._moments = Moments.polar(variation, float(np.sum(masses * sizes)) / (variation or 1))
        self.gains = variation / np.where(masses > 0, masses, 1)  # from w_k to a draw's weight

    @abstractmethod
    def atoms(self, indices: Array) -> Neurons:
        """Some atoms, with their weights w_k."""

    def keeps_to(self, activation: Activation) -> bool:
        """Whether its atoms, under this activation, add up to its reference."""
        return True

    @property
    def pool_size(self) -> int:
        return self.count

    def pool(self) -> Neurons:
        """What a greedy choice has to choose from."""
        return self.atoms(np.arange(self.count))

    @abstractmethod
    def features(self, evaluator: Evaluator) -> Array:
        """β(a_k · x + c_k) for all atoms k at the evaluator's inputs: (atoms, M)."""

    @abstractmethod
    def weigh(self, features: Array, factors: Array) -> Array:
        """Σ_k factors[i, k] w_k features[k] for each row i of factors: (rows, M, ·).

        Only their norms matter, so these are vectors of `weighed_outputs`.
        """

    def weighed_outputs(self, features: Array) -> Space:
        """The outputs, in whatever coordinates make it cheapest to `weigh` these features."""
        return self.outputs

    @property
    def moments(self) -> Moments:
        return self._moments

    def pick(self, source: Source) -> Array:
        """The index of each drawn atom."""
        levels = source.uniforms(1)[:, 0] * self._cumulative[-1]
        return np.asarray(np.searchsorted(self._cumulative[:-1], levels, side="right"))

    def draw(self, source: Source) -> Neurons:
        indices = self.pick(source)
        a, c, w = self.atoms(indices)
        return Neurons(a, c, w * self.gains[indices, None])
