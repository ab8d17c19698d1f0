"""The bound E sup ‖f_N − f‖ ≤ V (4 |β(0)| + 8 Lip(β) R M) / √N, or NaN where it may not hold.

With unequal weights, root mean squares replace V and V M.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.metrics.base import Metric, Statistic
from ridgemc.problems.blocks import Errors
from ridgemc.store.variables import Variable


class LipschitzBound(Metric):
    variables: ClassVar = {
        "bound": Variable(("width",), "Lipschitz bound on the expected sup_error")
    }

    def case_values(self, widths: Array, stored: Mapping[str, Array]) -> dict[str, Any]:
        norms = stored.get("weight_norm", np.empty((0, 0)))
        is_refuted = self._is_refuted(norms, widths[: norms.shape[1]])
        return {"bound": (math.nan if is_refuted else self._constant()) / np.sqrt(widths)}

    def chunk(self, errors: Errors) -> Statistic:
        return {"weight_norm": errors.weight_norms}

    def combine(self, earlier: Statistic, later: Statistic) -> Statistic:
        return earlier

    def finalise(self, total: Statistic, widths: Array) -> dict[str, Any]:
        return {"bound": math.nan} if self._is_refuted(total["weight_norm"], widths) else {}

    def _constant(self) -> float:
        activation, moments = self.problem.activation, self.problem.measure.moments
        has_underflowed = moments.variation > 0 and moments.size < 1e-290
        if activation.is_complex or not self.problem.is_independent or has_underflowed:
            return math.nan
        radius = math.sqrt(self.problem.inputs.largest_square + 1)
        constant = 4 * abs(activation.at_zero) * math.sqrt(moments.weight)
        constant += 8 * activation.lipschitz * radius * math.sqrt(moments.size)
        return constant if math.isfinite(constant) else math.nan

    def _is_refuted(self, weight_norms: Array, widths: Array) -> bool:
        """Whether trials have drawn weights far above any that the moments' estimate saw."""
        moments = self.problem.measure.moments
        excess = widths * (weight_norms - 1.05 * moments.variation)
        return bool((excess > math.sqrt(moments.weight) * (512 + 10 * np.sqrt(widths))).any())
