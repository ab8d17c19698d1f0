"""Grow a network until it is within the error, and then see how few neurons will do."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ridgemc.execution.experiment import Experiment
from ridgemc.methods.moving import Found, Mover, takes_newton
from ridgemc.methods.scaling import Scaling
from ridgemc.narrowing.checks import Check, Checker, Fit
from ridgemc.narrowing.rows import Rows, stream_of
from ridgemc.narrowing.search import WidthSearch, is_too_slow, own_neurons
from ridgemc.targets.model import Samples

MOST_GROWN = 1024  # neurons, unless the source has more
_PEAK = 2.2  # about the least ratio of the largest error to the root mean square, after levelling
_ATTEMPTS = 12


class Polishing(WidthSearch):
    """Its errors are in the scaled units of its mover."""

    def __init__(self, checker: Checker, rows: Rows, tell: Callable[[int, float], None]) -> None:
        super().__init__(checker, rows, tell)
        calls, problem = self.calls, self.problem
        self._scaling, mover = calls.one("scale", _prepared, calls.shared, rows)
        self._mover, self._dim, self._start = calls.share(mover), mover.dim, mover.constant()
        self._extra, self._steps = self._scaling.samples(rows.validation.take(slice(0))), 0
        self._own = own_neurons(problem)
        self._most = MOST_GROWN if self._own is None else len(self._own.c)

    def of_width(self, width: int) -> tuple[Fit, Check]:
        if exact := self._exact(width):
            return exact
        found = self._start
        while found.width < width:
            found = self._resized(found, min(width, self._wider(found.width)))
            self._tell(found, found.error)
        return self._finished(self._polished(found, 8))

    def within(self, goal: float) -> tuple[Fit, Check]:
        aim = goal / self._scaling.unit * (0.96 if self.checker.searches else 1)
        found, error = self._grown(self._start, aim, self._wider)
        if error <= aim:
            found, error = self._shrunk(found, error, aim)
        for attempt in range(_ATTEMPTS, 0, -1):
            if error > aim and self.checker.searches:
                return self._exact(self._most, goal) or self._finished(found)
            check = self._checked(found, goal)
            if check.error <= goal or error > aim or not self.checker.may_repeat or attempt == 1:
                break
            # The rows flatter it. Its worst inputs are among them now, but others will turn up.
            aim *= max(min(error * self._scaling.unit / check.error, 1) ** 0.3, 0.7) * 0.99
            found, error = self._judged(found, aim)
            if error > aim:
                found, error = self._grown(found, aim, lambda width: math.ceil(1.1 * width))
        exact = self._exact(self._most, goal) if check.error > goal else None
        return exact or (self._scaling.network(found.model), check)

    def _finished(self, found: Found) -> tuple[Fit, Check]:
        """With the least error that it can have, whatever the goal."""
        if self.checker.searches:
            tried = []
            for _ in range(4):
                found, _ = self._levelled(found, 0)
                tried.append((found, self._checked(found, may_certify=False).error))
            found = min(tried, key=lambda each: each[1])[0]
        return self._scaling.network(found.model), self._checked(found)

    def _exact(self, width: int, goal: float = math.inf) -> tuple[Fit, Check] | None:
        """A finite network is its own best fit."""
        if self._own is None or width < len(self._own.c):
            return None
        return (self._own, 0.0), self.checker.check((self._own, 0.0), goal)

    def _grown(self, found: Found, aim: float, wider: Callable[[int], int]) -> tuple[Found, float]:
        """The first network within the aim, or else the best."""
        tried = list[tuple[Found, float]]()
        while True:
            found = self._resized(found, min(wider(found.width), self._most))
            if takes_newton(found.width, self._dim) or self._hope(found) < 2 * aim:
                found = self._polished(found, 2)
            found, error = self._judged(found, aim)
            tried.append((found, error))
            if error <= aim:
                return found, error
            history = [(each.width, each.error) for each, _ in tried]
            if found.width >= self._most or self._is_hopeless(history, error / aim):
                return self.narrowest(tried)

    def _shrunk(self, found: Found, error: float, aim: float) -> tuple[Found, float]:
        """Bisection, which drops neurons from the narrowest network that is good enough."""
        failed = 0
        for _ in range(10 if takes_newton(found.width, self._dim) else 3):
            if found.width - failed <= max(1, found.width // 30):
                break
            width = max((failed + found.width) // 2, math.floor(0.75 * found.width))
            tried, its_error = self._judged(self._resized(found, width), aim)
            if its_error > aim:
                tried, its_error = self._judged(self._polished(tried, 4), aim)
            if its_error <= aim:
                found, error = tried, its_error
            else:
                failed = width
        return found, error

    def _judged(self, found: Found, aim: float) -> tuple[Found, float]:
        """With what its check will hardly exceed, as far as the rows can tell."""
        if self.checker.searches and self._hope(found) < 1.2 * aim:
            found, error = self._levelled(found, aim)
        else:
            error = self.expected(found.residuals)
            error = max(error, 1.01 * aim) if self.checker.searches else error  # it is not levelled
        self._tell(found, error)
        return found, error

    def _hope(self, found: Found) -> float:
        return _PEAK * found.error if self.checker.searches else self.expected(found.residuals)

    def _is_hopeless(self, history: list[tuple[int, float]], excess: float) -> bool:
        """Whether the error has stopped falling, or falls too slowly to reach the aim."""
        width, error = history[-1]
        if len(history) < 4 or (self._own is not None and width < self._most / 4):
            return False
        errors = [each for _, each in history]
        if min(errors[-3:]) > 0.97 * min(errors[:-3]):
            return width >= (16 if error < 0.5 else 128)  # a fast wave may yield to many neurons
        return width >= 128 and is_too_slow(history, excess, self._most)

    def _wider(self, width: int) -> int:
        return math.ceil((1.5 if takes_newton(width, self._dim) else 2) * width) or 1

    def _resized(self, found: Found, width: int) -> Found:
        return self._moved(Mover.resized, found, width)

    def _polished(self, found: Found, rounds: int) -> Found:
        return self._moved(Mover.polished, found, rounds)

    def _moved(self, step: Callable[..., Found], found: Found, amount: int) -> Found:
        self._steps += 1
        generator = stream_of(self.problem, 4, self._steps).generator()
        moved: Found = self.calls.one("polish", step, self._mover, found, amount, generator)
        return moved

    def _levelled(self, found: Found, aim: float) -> tuple[Found, float]:
        found, error = self.calls.one(
            "polish", Mover.levelled, self._mover, found, self._extra, aim
        )
        return found, error

    def _checked(self, found: Found, goal: float = math.inf, may_certify: bool = True) -> Check:
        check = self.checker.check(self._scaling.network(found.model), goal, may_certify)
        if check.worst:
            self._extra = Samples.joined([self._extra, self._scaling.samples(check.worst)])
        return check

    def _tell(self, found: Found, error: float) -> None:
        self.tell(found.width, error * self._scaling.unit)


def _prepared(experiment: Experiment, rows: Rows) -> tuple[Scaling, Mover]:
    problem, measure = experiment.problem, experiment.problem.measure
    scaling, pool = Scaling(rows.training, measure), own_neurons(problem)
    if pool is None:
        pool = problem.sequences.first(0, 512).take(slice(0 if problem.solver else None))
    places = scaling.places(pool)
    sizes = (
        measure.outputs.norms(pool.v) * np.linalg.norm(places, axis=1) ** problem.activation.degree
    )
    parts = map(scaling.samples, rows)
    order = np.argsort(-sizes, kind="stable")
    return scaling, Mover(next(parts), next(parts), problem.activation, measure, places[order])
