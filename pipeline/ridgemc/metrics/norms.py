"""The maximum and the root mean square of the error over the inputs, and the same of f."""

from typing import Any, ClassVar

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.metrics.base import Metric, Statistic
from ridgemc.problems.blocks import Errors
from ridgemc.store.variables import CELL, Variable

# In the statistic these are sums and maxima of squares.
_SUMS = ("l2_error", "reference_l2", "reference_l2_error")
_MAXIMA = ("sup_error", "reference_sup", "reference_sup_error")


class Norms(Metric):
    variables: ClassVar = {
        "sup_error": Variable(CELL, "largest ‖f_N(x) − f(x)‖ over the inputs"),
        "l2_error": Variable(CELL, "root mean square of ‖f_N(x) − f(x)‖ over the inputs"),
        "weight_norm": Variable(CELL, "Σ ‖v_j‖ of the network"),
        "reference_sup": Variable((), "largest ‖f(x)‖ over the inputs", is_fixed=True),
        "reference_l2": Variable((), "root mean square of ‖f(x)‖ over the inputs", is_fixed=True),
        "reference_sup_error": Variable((), "largest error of the reference itself"),
        "reference_l2_error": Variable((), "root mean square error of the reference itself"),
    }

    def chunk(self, errors: Errors) -> Statistic:
        squares, reference = errors.squares, errors.block.reference_squares
        numbers = np.empty((6, len(squares)))
        numbers[0], numbers[1:3] = squares.sum(axis=1), reference.sum(axis=1, keepdims=True)
        numbers[3], numbers[4:] = squares.max(axis=1), reference.max(axis=1, keepdims=True)
        return dict(zip(_SUMS + _MAXIMA, numbers, strict=True), weight_norm=errors.weight_norms)

    def combine(self, earlier: Statistic, later: Statistic) -> Statistic:
        sums = {name: earlier[name] + later[name] for name in _SUMS}
        return earlier | sums | {name: np.maximum(earlier[name], later[name]) for name in _MAXIMA}

    def finalise(self, total: Statistic, widths: Array) -> dict[str, Any]:
        values = total | {name: np.sqrt(total[name]) for name in _MAXIMA}
        values |= {name: np.sqrt(total[name] / self.problem.inputs.count) for name in _SUMS}
        return {
            name: each if self.variables[name].dims else each[0, 0] for name, each in values.items()
        }
