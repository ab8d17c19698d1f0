"""Try a method's networks at rising widths, until one is within the error."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError
from ridgemc.execution.experiment import Experiment
from ridgemc.execution.graphs import Graph
from ridgemc.inputs import InputSet
from ridgemc.inputs.given import Given
from ridgemc.measures.sequence import check_held
from ridgemc.methods import Method, Networks
from ridgemc.methods.greedy import Greedy
from ridgemc.narrowing.checks import Check, Checker, Fit
from ridgemc.narrowing.rows import Rows
from ridgemc.narrowing.search import WidthSearch, is_too_slow, own_neurons
from ridgemc.problems.problem import Problem
from ridgemc.targets.data import Data, Part
from ridgemc.targets.model import Model, Samples

MOST_SAMPLED = 2**20
_STEP, _LEAP = 2 ** (1 / 4), 4


class Ladder(WidthSearch):
    def __init__(self, checker: Checker, rows: Rows, tell: Callable[[int, float], None]) -> None:
        super().__init__(checker, rows, tell)
        self._experiments: dict[type[Method], tuple[Experiment, Any]] = {}
        self._spares_rows = True

    def of_width(self, width: int) -> tuple[Fit, Check]:
        self._spares_rows = False
        fit, _ = self._tried(width)
        return fit, self.checker.check(fit)

    def within(self, goal: float) -> tuple[Fit, Check]:
        width, aim, best_width = 1, goal, 1
        history, records = list[tuple[int, float]](), list[tuple[Fit, float]]()
        while self._allows(width) and width <= 64 * max(best_width, 16):
            fit, error = self._tried(width)
            if not records or error < 0.97 * records[-1][1]:
                best_width = width
                records.append((fit, error))
            if error <= aim:
                check = self.checker.check(fit, goal)
                if check.error <= goal or not self.checker.may_repeat:
                    return fit, check
                aim = goal * min(1, error / check.error) ** 0.5
            is_far = error > 4 * aim and self.calls.experiment.method.keeps_draws
            history.append((width, error))
            if is_far and width >= 2**14 and is_too_slow(history, error / aim, MOST_SAMPLED, 0.5):
                break
            width = math.ceil(width * (_LEAP if is_far else _STEP))
        best, _ = self.narrowest(records)
        return best, self.checker.check(best)

    def _allows(self, width: int) -> bool:
        try:
            self.calls.experiment.method.check(width)
            check_held(self.problem.measure, 8 * width)
        except InputError:
            return width == 1
        return width <= MOST_SAMPLED

    def _tried(self, width: int) -> tuple[Fit, float]:
        return self._each_tried([width], type(self.calls.experiment.method))[0]

    def _each_tried(self, widths: list[int], method: type[Method]) -> list[tuple[Fit, float]]:
        experiment, shared = self._experiment(method)
        graph, rows = Graph(experiment, shared), self.rows.validation
        [networks] = graph.add_networks([0], widths, lambda trial: {})
        tried = [graph.add("check", _on_rows, shared, networks, each, rows) for each in widths]
        graph.add("join", list, tried)
        results = [(fit, self.expected(gaps)) for fit, gaps in self.calls.result(graph)]
        for width, (_, error) in zip(widths, results, strict=True):
            self.tell(width, error)
        return results

    def _experiment(self, kind: type[Method]) -> tuple[Experiment, Any]:
        """With that method, and shared with the workers."""
        if kind not in self._experiments:
            own, problem = self.calls.experiment, self.problem
            if kind.needs_fit and self._spares_rows and not self.checker.may_repeat:
                problem = _fitted_on(problem, self.rows.training)
            method = kind(problem, own.method.timings, own.method.keys)
            experiment = replace(own, problem=problem, method=method)
            self._experiments[kind] = experiment, self.calls.share(experiment)
        return self._experiments[kind]


class Thinning(Ladder):
    """For a layer in many dimensions, where nothing is as good a start as its own neurons."""

    def within(self, goal: float) -> tuple[Fit, Check]:
        own = own_neurons(self.problem)
        assert own is not None
        widths = np.unique(np.geomspace(1, len(own.c), 48).round().astype(int)).tolist()[:-1]
        tried = zip(widths, self._each_tried(widths, Greedy) if widths else [], strict=True)
        good = ((width, fit) for width, (fit, error) in tried if error <= goal)
        width, best = next(good, (len(own.c), (own, 0.0)))
        failed = width // 4
        for _ in range(4):
            if (middle := (failed + width) // 2) == failed:
                break
            fit, error = self._tried(middle)
            failed, width, best = (failed, middle, fit) if error <= goal else (middle, width, best)
        return best, self.checker.check(best, goal)


def _fitted_on(problem: Problem, rows: Samples) -> Problem:
    """Errors on rows that were fitted would stop the search too early, with no second check."""
    assert problem.fit is not None
    measure, target = problem.measure, problem.target
    x = Given(lambda: rows.x, measure.inputs, "")
    points: InputSet = x
    if isinstance(target, Data):
        y = Given(lambda: rows.y + measure.bias, None, "")
        target = Data(x, y, target.inputs, target.outputs)
        points = Part(x, np.arange(x.count), measure.inputs.squared_norms(rows.x))
    return replace(problem, target=target, fit=problem.fit._replace(points=points))


def _on_rows(
    experiment: Experiment, networks: Networks, width: int, rows: Samples
) -> tuple[Fit, Array]:
    problem, weights = experiment.problem, experiment.problem.measure.outputs.weights
    neurons, bias = fit = networks.network(problem, width)
    gaps = Model(neurons, np.asarray(bias), 0).residuals(rows, problem.activation)
    return fit, gaps if weights is None else gaps * np.sqrt(weights)
