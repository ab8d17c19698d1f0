"""What methods that fit the outer weights have in common: targets, a Gram matrix, and the fit."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.tasks import Tasks, add_sum
from ridgemc.errors import InputError
from ridgemc.inputs.shards import BLOCK_ROWS, blocks_in, shards_of
from ridgemc.measures.sequence import check_held
from ridgemc.methods.base import Method, Networks, Recall
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.least_squares import LEAST_RIDGE, NormalEquations, Points, with_zeros
from ridgemc.optimize.regression import Fit, Regression
from ridgemc.optimize.ridge import refined, validated
from ridgemc.optimize.triangular import padded
from ridgemc.problems.costs import MULTIPLICATION_SECONDS, Costs, Timings
from ridgemc.problems.problem import Problem
from ridgemc.problems.settings import MAX_FITTED
from ridgemc.problems.validation import validation_points
from ridgemc.targets.data import Data

_MAX_VALUES = 2**28  # of the fitting points and their targets, which one task holds

Targets = list[tuple[Array, Array]]  # blocks of fitting points, and the reference there


@dataclass(frozen=True)
class Fitted(Networks):
    """Each width uses the first neurons of `chosen`."""

    chosen: Neurons
    weights: Mapping[int, tuple[Array, Array]]  # by width, with the bias
    scores: Mapping[int, float]  # the mean squared leave-one-out error on the validation points
    kept: Mapping[str, Array]

    def network(self, problem: Problem, width: int) -> tuple[Neurons, Array]:
        v, bias = self.weights[width]
        return Neurons(self.chosen.a[: len(v)], self.chosen.c[: len(v)], v), bias

    @property
    def record(self) -> Mapping[str, Array]:
        return self.kept


class Pool(NamedTuple):
    """All that a fit knows of the neurons that it may use."""

    equations: NormalEquations
    validation: Points
    own: Array  # the weights that they came with
    energy: float  # a typical ‖Φ_j‖², the unit of ridges

    def take(self, chosen: Array) -> Pool:
        size, features = padded(len(chosen)), self.validation.features
        validation = self.validation._replace(features=with_zeros(features[chosen], size))
        own = with_zeros(self.own[chosen], size)
        return Pool(self.equations.take(chosen, size), validation, own, self.energy)


class Fitting(Method):
    needs_fit = True
    validation_share: ClassVar[float] = 1  # of the fitting points, at most

    def __init__(self, problem: Problem, timings: Timings, keys: Any) -> None:
        super().__init__(problem, timings, keys)
        assert problem.fit is not None
        self.fit, weights = problem.fit, problem.measure.outputs.weights
        # A layer that has an output bias keeps one, and gets it fitted for free.
        self.has_bias = problem.measure.bias is not None
        self.seen_share = self.fit.overlap / problem.inputs.count
        inputs = None if isinstance(problem.target, Data) else problem.inputs  # it has no gaps
        self._validation = validation_points(self.fit.points, inputs, self.validation_share)
        self._output_scales = 1.0 if weights is None else np.sqrt(weights)  # to the plain norm

    @abstractmethod
    def pool_size(self, width: int) -> int:
        """How many neurons enter the Gram matrix."""

    @abstractmethod
    def choose(
        self, pool: Pool, count: int, kept: Mapping[str, Array]
    ) -> tuple[Pool, Array, Mapping[str, Array]]:
        """The neurons to use in order, their places in the pool, and what the store should keep."""

    def pool_neurons(self, trial: int, width: int) -> Neurons:
        return self.problem.sequences.first(trial, self.pool_size(width))

    def own_share(self, width: int) -> float:
        """What a network of this width multiplies its neurons' own weights by."""
        return 1 / width

    def check(self, width: int) -> None:
        if width > MAX_FITTED:
            raise InputError(f"widths: a fit is limited to {MAX_FITTED:,} neurons")
        check_held(self.problem.measure, self.pool_size(width))
        per_point = self.fit.points.dim + self.problem.measure.outputs.dim
        if self.fit.points.count * per_point > _MAX_VALUES:
            raise InputError(f"fit: lower the number of points to {_MAX_VALUES // per_point:,}")

    def costs(self, widths: Sequence[int]) -> Costs:
        timings, points, pool = self.timings, self.fit.points.count, self.pool_size(widths[-1])
        numbers = self.problem.inputs.dim + self.problem.measure.outputs.dim
        return Costs(
            job=points * timings.reference,
            trial=pool * points * (timings.pair + (100 + pool / 2) * MULTIPLICATION_SECONDS),
            trial_on_block=sum(widths) * timings.rows * timings.pair,
            bytes=8 * (points * numbers + pool * (4 * pool + BLOCK_ROWS + 2 * numbers)),
        )

    def add_networks(
        self, tasks: Tasks, trials: Sequence[int], widths: Sequence[int], recall: Recall
    ) -> list[Any]:
        targets = self.add_targets(tasks)
        return [self.add_fit(tasks, trial, widths, targets, recall(trial)) for trial in trials]

    def add_targets(self, tasks: Tasks) -> list[Any]:
        return [tasks.add("targets", self._targets, each) for each in shards_of(self.fit.points)]

    def add_fit(
        self,
        tasks: Tasks,
        trial: int,
        widths: Sequence[int],
        targets: list[Any],
        kept: Mapping[str, Array],
    ) -> Any:
        parts = [tasks.add("gram", self._equations, trial, widths[-1], each) for each in targets]
        equations = add_sum(tasks, "join-grams", parts)
        return tasks.add("solve", self._solve, trial, widths, equations, targets, kept)

    def _targets(self, rows: range) -> Targets:
        return [
            (x, self.problem.values(self.fit.points, top, x) * self._output_scales)
            for top, x in blocks_in(self.fit.points, rows)
        ]

    def _equations(self, trial: int, width: int, targets: Targets) -> NormalEquations:
        neurons = self.pool_neurons(trial, width)
        return reduce(add, (NormalEquations.of(self._points(neurons, *each)) for each in targets))

    def _solve(
        self,
        trial: int,
        widths: Sequence[int],
        equations: NormalEquations,
        groups: list[Targets],
        kept: Mapping[str, Array],
    ) -> Fitted:
        neurons, targets = self.pool_neurons(trial, widths[-1]), reduce(add, groups)
        units = self._lengths(neurons) ** self.problem.activation.degree * self._output_scales
        # Of the neurons that are in the pool for any list of widths.
        energy = float(equations.energies[: self.pool_size(1)].mean()) or 1.0
        pool = Pool(equations, self._validation_of(neurons, targets), neurons.v * units, energy)
        counts = [min(width, len(neurons.c)) for width in widths]
        pool, places, kept = self.choose(pool, counts[-1], kept)
        neurons, units = neurons.take(places), units[places]
        fits = self.fits(pool, neurons, counts, targets)
        weights = {
            width: (fits[count].weights / units[:count], fits[count].bias / self._output_scales)
            for width, count in zip(widths, counts, strict=True)
        }
        scores = {width: fits[count].score for width, count in zip(widths, counts, strict=True)}
        return Fitted(trial, widths, neurons.take(slice(counts[-1])), weights, scores, kept)

    def fits(
        self, pool: Pool, neurons: Neurons, widths: list[int], targets: Targets
    ) -> dict[int, Fit]:
        regression = Regression(*pool, self.has_bias, self.seen_share)
        if (ridge := self.fit.ridge) is None:
            fits = validated(regression, {width: self.own_share(width) for width in widths})
        else:
            fits = dict(regression.fits(ridge, dict.fromkeys(widths, 0)))
        if (ridge or 0) >= LEAST_RIDGE or self.problem.is_estimated:
            return fits
        return fits | refined(
            regression, fits, lambda: (self._points(neurons, *each) for each in targets)
        )

    def _validation_of(self, neurons: Neurons, targets: Targets) -> Points:
        rows, repeats, have_gaps = self._validation
        numbers, places = np.divmod(rows, BLOCK_ROWS)
        parts = [
            [each[places[numbers == number]] for each in block]
            for number, block in enumerate(targets)
        ]
        x, y = map(np.concatenate, zip(*parts, strict=True))
        if have_gaps:
            between = 0.6 * x + 0.4 * np.roll(x, len(x) // 2 + 1, axis=0)
            there = self.problem.function(between) * self._output_scales
            x, y = np.vstack([x, between]), np.vstack([y, there])
            repeats = np.append(repeats, 0 * repeats)
        return self._points(neurons, x, y)._replace(repeats=repeats)

    def _points(self, neurons: Neurons, x: Array, y: Array) -> Points:
        lengths, evaluator = self._lengths(neurons), Evaluator(x, self.problem.activation)
        return Points(evaluator.features(neurons.a / lengths, neurons.c / lengths[:, 0]), y)

    def _lengths(self, neurons: Neurons) -> Array:
        """‖(a, c)‖ where β is homogeneous, so that rescaling a ReLU neuron changes nothing; or 1.

        Scaling by the size of a neuron's values would let one that rarely fires take a huge weight.
        """
        lengths = self.problem.measure.lengths(neurons)
        return np.where(lengths * self.problem.activation.degree, lengths, 1)[:, None]
