"""`random_signs = true`: E sup ‖f_N − f‖ ≤ 2 E sup ‖Σ ε_j v_j β_j(x)‖, over the sampled inputs."""

from typing import Any, ClassVar

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.common.spec import Spec
from ridgemc.metrics.base import Metric, Statistic
from ridgemc.problems.blocks import Errors
from ridgemc.store.variables import CELL, Variable


class SignBound(Metric):
    class Keys(Spec):
        random_signs: bool = False

    needs_signs = True
    variables: ClassVar = {
        "sign_bound": Variable(
            CELL, "its mean over trials bounds the expected sup_error, over the same inputs only"
        )
    }

    @classmethod
    def applies(cls, keys: Keys, is_independent: bool) -> bool:
        return keys.random_signs and is_independent

    def chunk(self, errors: Errors) -> Statistic:
        assert errors.signed_squares is not None
        return {"square": errors.signed_squares.max(axis=1)}

    def combine(self, earlier: Statistic, later: Statistic) -> Statistic:
        return {"square": np.maximum(earlier["square"], later["square"])}

    def finalise(self, total: Statistic, widths: Array) -> dict[str, Any]:
        return {"sign_bound": 2 * np.sqrt(total["square"])}
