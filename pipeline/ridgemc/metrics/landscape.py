"""A network's error over a whole set, to climb on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.inputs import CompactSet
from ridgemc.inputs.generated import Box
from ridgemc.networks.evaluator import UNROLLED_DIM, Evaluator
from ridgemc.networks.gradients import difference_gradient, gradient
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.ascent import ascend
from ridgemc.problems.problem import Problem

STARTS = 16  # of each kind, sampled and fresh, that climb all the way
_SCREENED, _SCOUTS = 32768, 128  # fresh points, and the worst of them, which climb a little
_LEADING = 0.97  # of the effect of all axes
_STEP = 1e-5  # of a coefficient, for a target's differences


@dataclass(frozen=True)
class Landscape:
    """‖f_N − f‖² as a function of the set's coefficients."""

    problem: Problem
    region: CompactSet
    neurons: Neurons
    bias: Array | float
    axes: Array | slice = field(default_factory=lambda: slice(None))  # that the neurons act on

    def peaks(
        self, fresh: Array, reference: Array, known: Array, count: int = STARTS
    ) -> tuple[Array, Array]:
        """The ends and heights of climbs from `known` points, and from so many fresh ones."""
        if (leading := self.on_leading_axes()) is None:
            return self._peaks(fresh, reference, known, count, (15, 60))
        is_kept = np.zeros(fresh.shape[1], bool)
        is_kept[leading.axes] = True
        reference = self.problem.function(self.region.embed(fresh * is_kept))
        ends, heights = leading._peaks(fresh * is_kept, reference, known * is_kept, count, (9, 36))
        # The other axes do so little that the error is nearly linear along them.
        best = ends[np.argsort(-heights)[: max(4, count // 4)]]
        heights, gradients = self._heights_and_gradients(best)
        corners = self.region.project(best + np.sign(gradients) * ~is_kept)
        starts = np.vstack([best, corners, known])
        heights = self.problem.measure.outputs.squared_norms(self.errors(self.region.embed(starts)))
        return self.climb(starts[np.argsort(-heights)[: len(best)]], steps=3)

    def _peaks(
        self, fresh: Array, reference: Array, known: Array, count: int, steps: tuple[int, int]
    ) -> tuple[Array, Array]:
        gaps = self._values(self.region.embed(fresh)) - reference
        worst_first = fresh[np.argsort(-self.problem.measure.outputs.squared_norms(gaps))]
        scout_count = max(count * (1 + (count > STARTS)), len(fresh) * _SCOUTS // _SCREENED)
        scouts, heights = self.climb(worst_first[:scout_count], steps[0])
        return self.climb(np.vstack([known, scouts[np.argsort(-heights)[:count]]]), steps[1])

    def on_leading_axes(self) -> Landscape | None:
        """If a few axes of a box do nearly all that the inputs do to the neurons of a measure."""
        (a, c, v), region = self.neurons, self.region
        if type(region) is not Box or region.dim <= 3 * UNROLLED_DIM or self.problem.target:
            return None
        some = slice(256)  # for a fit, the neurons that were chosen first
        effects = self.problem.measure.outputs.norms(v[some]) @ abs(a[some]) * region.scales
        order = np.argsort(-effects, kind="stable")
        count = 1 + effects[order].cumsum().searchsorted(_LEADING * effects.sum())
        count = max(count, UNROLLED_DIM + 1)  # or each count would compile a kernel
        axes = np.sort(order[:count])
        if 3 * len(axes) > region.dim:
            return None
        kept = a.take(axes, axis=1)
        shifted = Neurons(kept, c + a @ region.centre - kept @ region.centre[axes], v)
        return replace(self, neurons=shifted, axes=axes)

    def errors(self, x: Array) -> Array:
        return np.asarray(self._values(x) - self.problem.function(x))

    def climb(self, starts: Array, steps: int) -> tuple[Array, Array]:
        """Where each start ends, and how high."""
        # On leading axes peaks are near corners, and no short step is needed to find them.
        pace = () if isinstance(self.axes, slice) else (0.4, 2e-3)
        return ascend(self._heights_and_gradients, self.region.project, starts, steps, *pace)

    def _heights_and_gradients(self, coefficients: Array) -> tuple[Array, Array]:
        measure, activation = self.problem.measure, self.problem.activation
        x, weights = self.region.embed(coefficients), measure.outputs.weights
        axes = self.axes
        both = Evaluator(x[:, axes], activation).with_gradients(self.neurons)
        values = self._values(x) if both is None else both[:, :1] + self.bias
        errors, gradients = values - self.problem.function(x), np.zeros(x.shape)
        covectors = errors.conj() if weights is None else errors.conj() * weights
        if both is None:
            gradients[:, axes] = gradient(self.neurons, activation, x[:, axes], covectors)
        else:
            gradients[:, axes] = both[:, 1:] * covectors.real
        if not self.problem.target:
            gradients[:, axes] -= measure.reference_gradient(x, activation, covectors)[:, axes]
        gradients = self.region.pull_back(gradients)
        if self.problem.target:  # from just inside, since it may have no values outside the set
            inside = coefficients * (1 - 2 * _STEP)
            gradients -= difference_gradient(self._target, inside, covectors, _STEP)
        return measure.outputs.squared_norms(errors), gradients

    def _target(self, coefficients: Array) -> Array:
        return self.problem.function(self.region.embed(coefficients))

    def _values(self, x: Array) -> Array:
        return np.asarray(
            Evaluator(x[:, self.axes], self.problem.activation).values(self.neurons) + self.bias
        )


def fresh_points(region: CompactSet, generator: np.random.Generator, count: int = 0) -> Array:
    """Screening finds narrow peaks in few dimensions. In many, only climbing gets anywhere."""
    fresh = region.draw(generator, count or max(STARTS, min(_SCREENED, 2**16 // region.dim)))
    # Errors grow outwards and uniform points avoid the boundary, so half are pushed onto it.
    fresh[::2] = region.project(fresh[::2] * generator.uniform(1, 4, (len(fresh[::2]), 1)))
    return np.unique(fresh, axis=0)  # or copies of one corner would take all the starts
