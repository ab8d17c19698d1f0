"""How a network's error is established, with nothing that any choice has seen."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError
from ridgemc.execution.calls import Calls
from ridgemc.execution.experiment import Experiment
from ridgemc.inputs import CompactSet
from ridgemc.measures.estimates import reference_of
from ridgemc.methods.base import Whole
from ridgemc.metrics.certificate import Certificate
from ridgemc.metrics.landscape import Landscape, fresh_points
from ridgemc.narrowing.rows import stream_of
from ridgemc.networks.neurons import Neurons
from ridgemc.problems.problem import Problem
from ridgemc.targets.data import Data
from ridgemc.targets.model import Model, Samples

_SEARCHES, _FRESH_POINTS, _MOST_TASKS = 4, 32768, 64
_SECONDS_FOR_A_GOAL, _SECONDS_WITHOUT = (3, 60), (10,)  # of one core, for each try at a bracket
_GAP = 0.05

Fit = tuple[Neurons, Array | float]  # with its bias on top of the measure's


class Check(NamedTuple):
    error: float
    how: str  # in words
    is_certified: bool = False
    worst: Samples | None = None  # inputs with a large error, and the values there


@dataclass
class Checker:
    calls: Calls
    is_sup: bool
    _count: int = 0

    @cached_property
    def size(self) -> float:
        """The source's norm, taken as errors are."""
        measure = self.calls.experiment.problem.measure
        zeros = np.zeros((1, measure.inputs.dim)), np.zeros(1), np.zeros((1, measure.outputs.dim))
        bias = 0.0 if measure.bias is None else -measure.bias
        return self.check((Neurons(*zeros), bias), may_certify=False).error

    @cached_property
    def doubt(self) -> float:
        """What the error of an estimated source may add to a network's."""
        if self.calls.experiment.problem.is_estimated:
            errors = self.calls.one("check", _standard_errors, self.calls.shared)
            return float(3 * (errors.max() if self.is_sup else np.sqrt(np.mean(errors**2))))
        return 0.0

    @property
    def may_repeat(self) -> bool:
        """Given rows can check only one network, or they would have helped to choose it."""
        problem = self.calls.experiment.problem
        return isinstance(problem.inputs, CompactSet) and not (self.is_sup and problem.is_estimated)

    @property
    def searches(self) -> bool:
        return self.is_sup and self.may_repeat

    def check(self, fit: Fit, goal: float = math.inf, may_certify: bool = True) -> Check:
        """A certificate is tried only for a network that seems to meet the goal."""
        calls, problem = self.calls, self.calls.experiment.problem
        self._count += 1
        shared = calls.share(Whole(self._count, [len(fit[0].c)], *fit))
        if self.searches:
            found = self._searched(shared)
            is_worth_it = may_certify and found.error <= goal
            return self._certified(shared, len(fit[0].c), found, goal) if is_worth_it else found
        if self.may_repeat:
            totals = calls.each("check", _on_fresh, [(calls.shared, shared, n) for n in range(8)])
            how = f"measured on {sum(each[0] for each in totals):.0f} fresh points of the set"
        else:
            shares = np.array_split(
                np.arange(problem.block_count), min(problem.block_count, _MOST_TASKS)
            )
            totals = calls.each("check", _on_inputs, [(calls.shared, shared, s) for s in shares])
            how = _of_given_rows(problem)
        counts, sums, maxima = np.array(totals).T
        return Check(math.sqrt(maxima.max() if self.is_sup else sums.sum() / counts.sum()), how)

    def _searched(self, shared: object) -> Check:
        calls = self.calls
        peaks = calls.each("search", _peaks, [(calls.shared, shared, n) for n in range(_SEARCHES)])
        error = math.sqrt(max(height for height, _ in peaks))
        how = "the worst that a fresh search of the whole set found"
        return Check(error, how, worst=Samples.joined([rows for _, rows in peaks]))

    def _certified(self, shared: object, width: int, found: Check, goal: float) -> Check:
        """What the search found stands if no bracket is narrow enough."""
        experiment = self.calls.experiment
        metric = experiment.metrics["certify"]
        assert isinstance(metric, Certificate)
        try:
            metric.check(width)
        except InputError:
            return found
        for seconds in _SECONDS_FOR_A_GOAL if math.isfinite(goal) else _SECONDS_WITHOUT:
            gap = min(max(goal / found.error - 1, 1e-4), _GAP) if found.error else _GAP
            ends = self.calls.rounds(metric.bracket(shared, width, gap, seconds=seconds), seconds)
            [lower], [upper] = ends["sup_searched"].tolist(), ends["sup_certified"].tolist()
            if lower > found.error:
                assert found.worst is not None
                worst = self.calls.one("targets", _rows_at, self.calls.shared, ends["worst_input"])
                found = found._replace(error=lower, worst=Samples.joined([found.worst, worst]))
            enough = goal if math.isfinite(goal) else 1.5 * found.error + 1e-9 * self.size
            if upper <= enough:
                return Check(upper, "proved for the whole set", True, found.worst)
            if found.error > goal or upper > 4 * enough:
                break
        return found


def _of_given_rows(problem: Problem) -> str:
    count = problem.inputs.count
    if problem.fit and problem.fit.overlap:
        return f"measured on {count} inputs, of which {problem.fit.overlap} are fitting points too"
    rows = "held-out rows" if isinstance(problem.target, Data) else "inputs"
    return f"measured on {count} {rows}, which played no part in any choice"


def _peaks(experiment: Experiment, network: Whole, number: int) -> tuple[float, Samples]:
    problem, region = experiment.problem, experiment.problem.inputs
    assert isinstance(region, CompactSet)
    fresh = fresh_points(
        region, generator := stream_of(problem, 3, network.trial, number).generator()
    )
    some = generator.permutation(fresh)[: len(fresh) // 8]
    fresh = np.vstack([fresh, _on_hyperplanes(region, network.neurons, some, generator)])
    landscape = Landscape(problem, region, network.neurons, network.bias)
    ends, heights = landscape.peaks(fresh, problem.function(region.embed(fresh)), fresh[:0], 64)
    return float(heights.max()), _rows_at(experiment, region.embed(ends))


def _on_hyperplanes(
    region: CompactSet, neurons: Neurons, points: Array, generator: np.random.Generator
) -> Array:
    """A steep neuron may hide a large error, as at a jump, in a slab that is too thin to hit."""
    a, c, _ = neurons.take(generator.integers(len(neurons.c), size=len(points)))
    normals = region.pull_back(a)
    gaps = (a * region.embed(points)).sum(axis=1) + c - generator.normal(size=len(c))
    steps = gaps / np.maximum((normals * normals).sum(axis=1), 1e-100)
    return region.project(points - steps[:, None] * normals)


def _standard_errors(experiment: Experiment) -> Array:
    problem = experiment.problem
    x = problem.inputs.scattered(256)
    return np.atleast_1d(reference_of(problem.measure, x, problem.activation).error)


def _rows_at(experiment: Experiment, x: Array) -> Samples:
    return Samples(x, experiment.problem.function(x))


def _on_fresh(experiment: Experiment, network: Whole, number: int) -> Array:
    problem, region = experiment.problem, experiment.problem.inputs
    assert isinstance(region, CompactSet)
    generator = stream_of(problem, 3, network.trial, number).generator()
    x = region.embed(region.draw(generator, min(_FRESH_POINTS // 8, problem.block_rows)))
    return _totals(problem, network, x, problem.function(x))


def _on_inputs(experiment: Experiment, network: Whole, blocks: Array) -> Array:
    problem, totals = experiment.problem, []
    for block in blocks.tolist():
        values = problem.values(
            problem.inputs, block * problem.block_rows, x := problem.rows(block)
        )
        totals.append(_totals(problem, network, x, values))
    return np.append(np.sum(totals, axis=0)[:2], np.max(totals, axis=0)[2])


def _totals(problem: Problem, network: Whole, x: Array, values: Array) -> Array:
    """The number of the squared errors, their sum and their maximum."""
    model = Model(network.neurons, np.asarray(network.bias), 0)
    gaps = model.residuals(Samples(x, values), problem.activation)
    squares = problem.measure.outputs.squared_norms(gaps)
    return np.array([len(x), squares.sum(), squares.max()])
