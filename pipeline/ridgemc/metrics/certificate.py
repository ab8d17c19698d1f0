"""`certify = 0.05`: branch and bound, until sup_certified is within 5% of sup_searched."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from ridgemc.certificates.error import MOST_AXES, Curved, Error, check_curvature
from ridgemc.certificates.frontier import Bounded, Frontier, halved
from ridgemc.certificates.parts import EPS
from ridgemc.common.arrays import Array
from ridgemc.common.spec import Whole, leaving_out
from ridgemc.errors import InputError
from ridgemc.inputs.generated import Box
from ridgemc.measures.sequence import MAX_HELD_WEIGHTS
from ridgemc.measures.terms import Ridges, Term, Unknown
from ridgemc.methods import Networks
from ridgemc.metrics.base import Rounds, Share, Statistic, Work
from ridgemc.metrics.landscape import STARTS, Landscape
from ridgemc.metrics.search import Search
from ridgemc.store.variables import CELL, Variable
from ridgemc.targets.function import Function

_TASKS, _TASK_SECONDS = 16, 0.15  # of a full round
_FEW_AXES = 4
_MINUTE = 120  # seconds of one core

Gap = Annotated[float, Field(ge=1e-4, le=1e3)]
CellCount = Annotated[Whole, Field(ge=2, le=10**11)]


class Certificate(Search):
    class Keys(Search.Keys):
        certify: Gap | None = None
        certify_cells: CellCount = 10**5
        certify_trials: Annotated[Whole, Field(ge=1)] = 1

        _serializer = leaving_out(
            lambda keys: () if keys.certify else ("certify_cells", "certify_trials")
        )

    replaces, is_open_ended = Search, True
    variables: ClassVar = Search.variables | {
        "sup_certified": Variable(
            CELL,
            "proved upper bound on the error over the whole set",
            {"trials": "certified_trials"},
        ),
        "certified_trials": Variable((), "how many of the first trials have sup_certified"),
    }

    @classmethod
    def applies(cls, keys: Any, is_independent: bool) -> bool:
        return keys.certify is not None

    def check(self, width: int) -> None:
        problem = self.problem
        if not isinstance(problem.inputs, Box):
            raise InputError("needs box, ball, sine or grid inputs: a set to bound the error on")
        if not problem.activation.is_boundable:
            raise InputError(
                f"nothing is known that would bound the activation {problem.activation.name}"
            )
        if isinstance(problem.target, Function):
            if problem.target.curvature is None:
                raise InputError("a function needs `curvature`, a bound on its second derivatives")
            if np.count_nonzero(problem.inputs.scales) > MOST_AXES:
                raise InputError(f"a function is limited to {MOST_AXES} dimensions")
        numbers, held = len(problem.inputs.scales) + problem.measure.outputs.dim, width
        for term in self._reference():
            if (held := held + len(term.v)) * numbers > MAX_HELD_WEIGHTS:
                raise InputError("the network and its reference have too many weights to hold")
        super().check(width)
        if curved := self._curved():
            check_curvature(curved, problem.inputs, problem.measure.outputs)

    def case_values(self, widths: Array, stored: Mapping[str, Array]) -> dict[str, Any]:
        return {"certified_trials": self.keys.certify_trials}

    def pieces(
        self, trial: int, networks: Any, widths: Sequence[int], total: Statistic
    ) -> Iterator[tuple[Sequence[int], Rounds]]:
        if trial >= self.keys.certify_trials:
            yield from super().pieces(trial, networks, widths, total)
            return
        for place, width in enumerate(widths):
            own = {name: each[place : place + 1] for name, each in total.items()}
            gap, cells = self.keys.certify, self.keys.certify_cells
            yield [width], self.bracket(networks, width, gap, cells, total=own)

    def bracket(
        self,
        networks: Any,
        width: int,
        gap: float,
        cells: int | None = None,
        seconds: float = _MINUTE,
        total: Statistic | None = None,
    ) -> Rounds:
        """Without `cells`, as many as take about so many seconds. `total` has the worst inputs."""
        rows = np.arange(min(STARTS, self.problem.inputs.count))[None]
        total = total or {"rows": rows, "squares": 0.0 * rows}
        region = self.problem.inputs
        assert isinstance(region, Box)
        if len(region.scales) > _FEW_AXES:
            found = yield from self.rounds(networks, [width], total)
            [lower], [worst] = found["sup_searched"], found["worst_input"]
        else:  # the cells themselves soon find the worst input
            start = region.coefficients(row := total["rows"][0, 0], row + 1)[0]
            [(lower, worst)] = yield [self._climbing(networks, width, slice(None), start)]
            lower = max(lower, math.sqrt(total["squares"][0, 0]))
        [error] = yield [Work("expand", self._error, (networks, width, gap * lower / 4), 0.01)]
        budget = cells or max(2, round(seconds / error.cell_seconds))
        shared, seconds = (yield Share(error)), error.cell_seconds
        frontier, climbs = Frontier(len(error.axes)), list[Work]()

        def level() -> float:
            """No splitting lowers the margin, so there is no use in going far below it."""
            return float(max(lower * (1 + gap) - error.margin, lower + error.margin / 10))

        while True:
            worst_cells = frontier.pop(min(_TASKS * _task_size(seconds), budget // 2), level())
            if not (len(worst_cells.upper) or climbs):
                break
            budget -= 2 * len(worst_cells.upper)
            work = [
                Work("certify", halved, (shared, each), 2 * seconds * len(each.upper))
                for each in _shares(worst_cells, _task_size(seconds))
            ]
            results = yield work + climbs
            for height, place in results[len(work) :]:
                lower, worst = (height, place) if height > lower else (lower, worst)
            climbs, halves = [], results[: len(work)]
            for each in halves:
                frontier.push(each.cells, level())
            best = max(halves, key=lambda each: each.highest, default=None)
            if best and best.highest > lower * (1 + gap / 20):
                climbs = [self._climbing(networks, width, error.axes, best.place)]
        upper = min(frontier.upper + error.margin, error.ceiling)
        if len(region.scales) <= _FEW_AXES and upper > lower * (1 + gap):  # the cells ended early
            found = yield from self.rounds(networks, [width], total)
            if found["sup_searched"][0] > lower:
                [lower], [worst] = found["sup_searched"], found["worst_input"]
        return {
            "sup_certified": np.array([max(upper, lower)]),
            "sup_searched": np.array([lower]),
            "worst_input": worst[None],
        }

    def _reference(self) -> Iterator[Term]:
        problem = self.problem
        if problem.target:
            return
        if problem.measure.is_estimated or any(problem.measure.unproved_parts(problem.activation)):
            raise InputError(
                "a reference that is estimated, or is your own code, cannot be bounded"
            )
        radius = math.sqrt(problem.inputs.largest_square)
        for term in problem.measure.terms_under(problem.activation, radius):
            yield term._replace(v=-term.v)

    def _curved(self) -> Curved | None:
        target = self.problem.target
        if isinstance(target, Function) and target.curvature is not None:
            return Curved(target, target.curvature)
        return None

    def _error(self, networks: Networks, width: int, spare: float) -> Error:
        problem, measure = self.problem, self.problem.measure
        assert isinstance(problem.inputs, Box)
        neurons, bias = networks.network(problem, width)
        x = problem.inputs.rows(0, 1)
        # Of the type that the error has.
        constant = bias + 0 * Landscape(problem, problem.inputs, neurons, bias).errors(x)[0]
        if curved := self._curved():
            constant = constant + measure.bias
        # Biases that cancel here still round each value that the network returns.
        biases = abs(constant) + (0 if measure.bias is None else abs(measure.bias))
        own: list[Term] = [
            Ridges(*neurons, problem.activation.name),
            Unknown(4 * EPS * biases[None]),
        ]
        terms = chain(own, self._reference())
        return Error.of(terms, constant, curved, problem.inputs, measure.outputs, spare)

    def _climbing(self, networks: Any, width: int, axes: Array | slice, place: Array) -> Work:
        return Work("search", self._climb, (networks, width, axes, place), 0.02)

    def _climb(
        self, networks: Networks, width: int, axes: Array | slice, place: Array
    ) -> tuple[float, Array]:
        region = self.problem.inputs
        assert isinstance(region, Box)
        start = np.zeros((1, len(region.scales)))
        start[0, axes] = place
        landscape = Landscape(self.problem, region, *networks.network(self.problem, width))
        [end], [square] = landscape.climb(start, steps=60)
        return math.sqrt(square), region.embed(end)


def _task_size(cell_seconds: float) -> int:
    """How many cells a task splits. Hundreds repay the powers of the directions, which it needs."""
    least = 256 if cell_seconds < 1e-3 else 16
    return min(max(round(_TASK_SECONDS / cell_seconds / 2), least), 2**13)


def _shares(cells: Bounded, size: int) -> list[Bounded]:
    """A small round is still cut in a few, for as many workers."""
    count = len(cells.upper)
    step = min(size, max(size // 16, -(-count // 4)))
    return [cells.take(slice(top, top + step)) for top in range(0, count, step)]
