"""What every search over widths has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.measures.discrete import Discrete
from ridgemc.narrowing.checks import Check, Checker, Fit
from ridgemc.narrowing.rows import Rows
from ridgemc.networks.neurons import Neurons
from ridgemc.optimize.least_squares import squared_lengths
from ridgemc.problems.problem import Problem
from ridgemc.problems.settings import MAX_FITTED
from ridgemc.targets.model import Error

_OTHER_ROWS = 1.4  # times the largest error on some rows, which as many others will seldom exceed

Tried = TypeVar("Tried")


class WidthSearch(ABC):
    """`tell` gets each width that is tried, with about its error."""

    def __init__(self, checker: Checker, rows: Rows, tell: Callable[[int, float], None]) -> None:
        self.checker, self.rows, self.tell = checker, rows, tell
        self.calls, self.problem = checker.calls, checker.calls.experiment.problem

    @abstractmethod
    def of_width(self, width: int) -> tuple[Fit, Check]: ...

    @abstractmethod
    def within(self, goal: float) -> tuple[Fit, Check]:
        """The narrowest network that it finds within the goal, or else its best."""

    def narrowest(self, tried: list[tuple[Tried, float]]) -> tuple[Tried, float]:
        """Of ever wider networks, the first whose error the rows cannot tell from the least."""
        least = min(error for _, error in tried)
        chance = max(0.01, len(self.rows.validation.x) ** -0.5)
        return next(each for each in tried if each[1] <= least * (1 + chance))

    def expected(self, residuals: Array) -> float:
        """From residuals on the validation rows, in the plain norm."""
        if not self.checker.is_sup:
            return Error.of(residuals).upper
        largest = float(np.sqrt(squared_lengths(residuals).max()))
        return largest if self.checker.may_repeat else _OTHER_ROWS * largest


def is_too_slow(
    history: list[tuple[int, float]], excess: float, most: int, least_rate: float = 0
) -> bool:
    """Whether errors that fall as these last did would lose less than `excess` by a width."""
    (width, error), (earlier, before) = history[-1], history[max(-4, -len(history))]
    rate = math.log(max(before, 1e-300) / max(error, 1e-300)) / math.log(width / earlier)
    return max(rate, least_rate) * math.log(4 * most / width) < math.log(excess)


def own_neurons(problem: Problem) -> Neurons | None:
    """Those of a source that is a finite network."""
    measure = problem.measure
    if problem.target or not isinstance(measure, Discrete):
        return None
    if measure.count > MAX_FITTED or not measure.keeps_to(problem.activation):
        return None
    return measure.atoms(np.arange(measure.count))
