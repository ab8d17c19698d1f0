"""A user's measure, as a source of neurons for a target."""

from collections.abc import Iterator

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError
from ridgemc.measures.base import Measure, Moments, Reference
from ridgemc.networks.activations import Activation
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling.sources import Source
from ridgemc.targets.base import Target


def suited(measure: Measure, target: Target) -> Measure:
    """With the target's outputs, and a bias that a fit can set."""
    if not measure.outputs.same_as(target.outputs):
        if not (measure.scalar and measure.outputs.weights is None):
            raise InputError(
                f"its {measure.outputs.dim} outputs differ from the target's {target.outputs.dim} "
                "in number or in weights; give the target the same `output_weights`, or take a "
                "measure with one output"
            )
        measure = _ForEachOutput(measure, target)
    bias = np.zeros(target.outputs.dim) + (0 if measure.bias is None else measure.bias)
    return measure.replaced(scalar=target.scalar, bias=bias[0] if target.scalar else bias)


class _ForEachOutput(Measure):
    def __init__(self, single: Measure, target: Target) -> None:
        self._single, self._ones = single, np.ones(target.outputs.dim)
        self.inputs, self.outputs, self.bias = single.inputs, target.outputs, single.bias
        self.law, self.estimate_draws = single.law, single.estimate_draws
        self._norm = float(self.outputs.norms(self._ones))

    @property
    def moments(self) -> Moments:
        variation, weight, size, *others = self._single.moments
        norm = self._norm
        return Moments(variation * norm, weight * norm**2, size * norm**2, *others)

    @property
    def is_estimated(self) -> bool:
        return self._single.is_estimated

    def unproved_parts(self, activation: Activation) -> Iterator[tuple[Measure, Activation]]:
        return self._single.unproved_parts(activation)

    def draw(self, source: Source) -> Neurons:
        a, c, w = self._single.draw(source)
        return Neurons(a, c, w * self._ones)

    def reference(self, x: Array, activation: Activation) -> Reference | None:
        single = self._single.reference(x, activation)
        return single and Reference(single.values * self._ones, single.error * self._norm)
