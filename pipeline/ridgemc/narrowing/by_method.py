"""Try a method's networks at rising widths, until one is within the error."""

import math

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError
from ridgemc.execution.experiment import Experiment
from ridgemc.measures.sequence import check_held
from ridgemc.methods import Networks
from ridgemc.narrowing.checks import Check, Fit
from ridgemc.narrowing.search import WidthSearch, is_too_slow
from ridgemc.networks.evaluator import Evaluator
from ridgemc.targets.model import Samples

MOST_SAMPLED = 2**20
_STEP, _LEAP = 2 ** (1 / 4), 4


class Ladder(WidthSearch):
    def of_width(self, width: int) -> tuple[Fit, Check]:
        fit, _ = self._tried(width)
        return fit, self.checker.check(fit)

    def within(self, goal: float) -> tuple[Fit, Check]:
        width, aim, (best, least, best_width) = 1, goal, (None, math.inf, 1)
        history = list[tuple[int, float]]()
        while self._allows(width) and width <= 64 * max(best_width, 16):
            fit, error = self._tried(width)
            if error < 0.97 * least:
                best, least, best_width = fit, error, width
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
        assert best is not None
        return best, self.checker.check(best)

    def _allows(self, width: int) -> bool:
        try:
            self.calls.experiment.method.check(width)
            check_held(self.problem.measure, 8 * width)
        except InputError:
            return width == 1
        return width <= MOST_SAMPLED

    def _tried(self, width: int) -> tuple[Fit, float]:
        graph = self.calls.graph()
        [networks] = graph.add_networks([0], [width], lambda trial: {})
        graph.add("check", _on_rows, self.calls.shared, networks, width, self.rows.validation)
        fit, residuals = self.calls.result(graph)
        self.tell(width, error := self.expected(residuals))
        return fit, error


def _on_rows(
    experiment: Experiment, networks: Networks, width: int, rows: Samples
) -> tuple[Fit, Array]:
    problem, weights = experiment.problem, experiment.problem.measure.outputs.weights
    neurons, bias = fit = networks.network(problem, width)
    gaps = Evaluator(rows.x, problem.activation).values(neurons) + bias - rows.y
    return fit, gaps if weights is None else gaps * np.sqrt(weights)
