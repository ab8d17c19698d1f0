"""`search_sup = true`: climb within the whole compact set to each network's worst input."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.spec import Spec
from ridgemc.errors import InputError
from ridgemc.inputs import CompactSet
from ridgemc.measures.sequence import check_held
from ridgemc.methods import Networks
from ridgemc.metrics.base import FollowUp, Rounds, Statistic, Work
from ridgemc.metrics.landscape import STARTS, Landscape, fresh_points
from ridgemc.problems.blocks import Errors
from ridgemc.problems.costs import MULTIPLICATION_SECONDS, Costs
from ridgemc.sampling.streams import Purpose, Stream
from ridgemc.store.variables import CELL, Variable


class Search(FollowUp):
    """Its statistic is each width's worst inputs so far, from which it starts."""

    class Keys(Spec):
        search_sup: bool = False

    variables: ClassVar = {
        "sup_searched": Variable(CELL, "largest error found on the whole set"),
        "worst_input": Variable((*CELL, "coordinate"), "the input that has sup_searched"),
    }

    @classmethod
    def applies(cls, keys: Keys, is_independent: bool) -> bool:
        return keys.search_sup

    def check(self, width: int) -> None:
        problem, measure, x = self.problem, self.problem.measure, self.problem.inputs.rows(0, 1)
        if not isinstance(problem.inputs, CompactSet):
            raise InputError("needs box, ball, sine or grid inputs: a set to search")
        check_held(measure, width)
        problem.activation.slope(x)
        if problem.is_estimated:
            raise InputError("the reference is only estimated, so a search would find its noise")
        if not problem.target:
            measure.reference_gradient(x, problem.activation, np.ones((1, measure.outputs.dim)))

    def costs(self, widths: Sequence[int]) -> Costs:
        problem, dim, outputs = (
            self.problem,
            self.problem.inputs.dim,
            self.problem.measure.outputs.dim,
        )
        share = 1 if self._climbed_axes == dim else 0.5  # of the usual number of steps
        per_pair = self._climbed_axes + outputs + (20 if problem.activation.degree else 80)
        span = 0 if problem.projection is None else problem.projection.shape[1]
        per_neuron = 7000 * share * per_pair + dim * (400 + 2 * span)  # to climb, and to draw it
        seconds = sum(widths) * per_neuron * MULTIPLICATION_SECONDS
        seconds += len(widths) * share * (0.025 + 5000 * self.timings.reference)
        return Costs(follow_up=seconds, bytes=3 * 8 * widths[-1] * (dim + outputs))

    @cached_property
    def _climbed_axes(self) -> int:
        problem, region = self.problem, self.problem.inputs
        if isinstance(region, CompactSet):
            landscape = Landscape(problem, region, problem.sequences.first(0, 16), 0)
            if leading := landscape.on_leading_axes():
                return int(leading.neurons.a.shape[1])
        return region.dim

    def chunk(self, errors: Errors) -> Statistic:
        rows = errors.block.first_row + np.arange(errors.squares.shape[1])
        return _worst(errors.squares, np.broadcast_to(rows, errors.squares.shape))

    def combine(self, earlier: Statistic, later: Statistic) -> Statistic:
        return _worst(*(np.dstack([earlier[name], later[name]]) for name in ("squares", "rows")))

    def rounds(self, networks: Any, widths: Sequence[int], total: Statistic) -> Rounds:
        [found] = yield [
            Work("search", self._search, (networks, widths, total), self.costs(widths).follow_up)
        ]
        return dict(found)

    def _search(
        self, networks: Networks, widths: Sequence[int], worst: Statistic
    ) -> dict[str, Array]:
        problem, region = self.problem, self.problem.inputs
        assert isinstance(region, CompactSet)
        wanted = np.unique(worst["rows"])
        near = np.split(wanted, 1 + np.flatnonzero(np.diff(wanted * region.dim // 2**18)))
        sampled = np.concatenate([region.coefficients(r[0], r[-1] + 1)[r - r[0]] for r in near])
        stream = Stream(problem.sequences.stream.seed, (Purpose.SEARCH, networks.trial))
        fresh = fresh_points(region, stream.generator())
        reference = problem.function(region.embed(fresh))

        errors, inputs = [], []
        for width, squares, rows in zip(widths, worst["squares"], worst["rows"], strict=True):
            landscape = Landscape(problem, region, *networks.network(problem, width))
            ends, heights = landscape.peaks(
                fresh, reference, sampled[np.searchsorted(wanted, rows)]
            )
            # The sampled error came by another route, and may be the larger by a rounding error.
            errors.append(np.sqrt(max(heights.max(), squares[0])))
            inputs.append(region.embed(ends[heights.argmax()]))
        return {"sup_searched": np.array(errors), "worst_input": np.array(inputs)}


def _worst(squares: Array, rows: Array) -> Statistic:
    """The largest squared errors along the last axis, worst first, and their inputs."""
    order = np.argsort(-squares, axis=-1, kind="stable")[..., :STARTS]
    return {
        "squares": np.take_along_axis(squares, order, -1),
        "rows": np.take_along_axis(rows, order, -1),
    }
