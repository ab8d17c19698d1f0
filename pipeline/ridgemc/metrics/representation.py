"""With a `[target]`: how near Γ's integral comes to it, and how much it varies."""

from typing import Any, ClassVar

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.metrics.base import Metric, Statistic
from ridgemc.problems.blocks import Errors
from ridgemc.store.variables import Variable


class RepresentationError(Metric):
    needs_target = True
    variables: ClassVar = {
        "representation_error": Variable((), "L² distance of Γ's integral from the target"),
        "representation_sup_error": Variable((), "largest such distance over the inputs"),
        "target_spread": Variable((), "L² distance of the target from its mean"),
    }

    def chunk(self, errors: Errors) -> Statistic:
        totals = errors.block.target_totals
        return {name: each[None].repeat(len(errors.squares), 0) for name, each in totals.items()}

    def combine(self, earlier: Statistic, later: Statistic) -> Statistic:
        sums = {name: earlier[name] + later[name] for name in earlier}
        return sums | {"largest": np.maximum(earlier["largest"], later["largest"])}

    def finalise(self, total: Statistic, widths: Array) -> dict[str, Any]:
        mean = {name: each[0, 0] / self.problem.inputs.count for name, each in total.items()}
        variance = mean["squares"] - self.problem.measure.outputs.squared_norms(mean["values"])
        squares = mean["distances"], total["largest"][0, 0], max(variance, 0)
        return dict(zip(self.variables, np.sqrt(squares), strict=True))
