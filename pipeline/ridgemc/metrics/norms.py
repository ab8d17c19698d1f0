"""The maximum and the root mean square of the error over the inputs, and the same of f."""

from typing import Any, ClassVar

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.metrics.base import Metric, Statistic
from ridgemc.problems.blocks import Errors
from ridgemc.store.variables import CELL, Variable

_REFERENCE = ("reference_l2", "reference_l2_error", "reference_sup", "reference_sup_error")


class Norms(Metric):
    """Its statistic holds sums and maxima of squares."""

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
        squares = errors.squares
        return {
            "l2_error": squares.sum(axis=1),
            "sup_error": squares.max(axis=1),
            "weight_norm": errors.weight_norms,
            "reference": errors.block.reference_totals[None].repeat(len(squares), axis=0),
        }

    def combine(self, earlier: Statistic, later: Statistic) -> Statistic:
        sums, maxima = (
            earlier["reference"] + later["reference"],
            np.maximum(earlier["reference"], later["reference"]),
        )
        return earlier | {
            "l2_error": earlier["l2_error"] + later["l2_error"],
            "sup_error": np.maximum(earlier["sup_error"], later["sup_error"]),
            "reference": np.dstack([sums[..., :2], maxima[..., 2:]]),
        }

    def finalise(self, total: Statistic, widths: Array) -> dict[str, Any]:
        count = self.problem.inputs.count
        reference = np.sqrt(total["reference"][0, 0] / [count, count, 1, 1])
        return dict(zip(_REFERENCE, reference, strict=True)) | {
            "l2_error": np.sqrt(total["l2_error"] / count),
            "sup_error": np.sqrt(total["sup_error"]),
            "weight_norm": total["weight_norm"],
        }
