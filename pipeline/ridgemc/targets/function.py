"""A target that is a Python function."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ridgemc.common import usercode
from ridgemc.common.arrays import Array, float_array
from ridgemc.errors import InputError
from ridgemc.inputs import InputSet
from ridgemc.networks.spaces import Space
from ridgemc.targets.base import Target

_CHECKING_SECONDS = 0.5  # spent on each set, in search of a NaN


class Function(Target):
    def __init__(
        self,
        function: Callable[[Array], Any],
        inputs: Space,
        points: InputSet,
        output_space: Callable[[int], Space],
        curvature: float | None,
    ) -> None:
        self.function, self.inputs, self.curvature = function, inputs, curvature
        self.outputs = Space(0)  # any size, until the first values have shown it
        # As many rows as no axis has columns, so that a transposed result cannot pass.
        x = np.resize(points.scattered(37), (37 + (inputs.dim == 37), inputs.dim))
        values = self._called(x)
        self.scalar, self.outputs = values.ndim == 1, output_space(values[0].size)
        self.examples = self(x)
        if abs(self(x) - self.examples).max() > 1e-12 * abs(values).max():
            raise InputError("the values change from call to call; pass noisy values as x and y")
        gaps = abs(self(x[:0:-2]) - self.examples[:0:-2])
        # Solvers that step all rows together, and single precision, differ a little.
        if (
            gaps.max()
            > 1e-3 * abs(self.examples - self.examples[0]).max() + 1e-6 * abs(values).max()
        ):
            raise InputError(
                "the value at an input changes with the other rows; it must map each row of x alone"
            )

    def __call__(self, x: Array) -> Array:
        values = self._called(x).reshape(len(x), -1)
        if values.shape[1] != self.outputs.dim:
            raise InputError(
                f"the function returned {values.shape[1]} values for each input, "
                f"but {self.outputs.dim} before"
            )
        if not np.isfinite(values).all():
            where = x[np.isfinite(values).all(axis=1).argmin()]
            place = np.array2string(where, precision=6, threshold=12, separator=", ")
            raise InputError(f"the function is a NaN or an infinity at {place}")
        return values

    def values(self, points: InputSet, start: int, x: Array, chosen: Array | None = None) -> Array:
        return self(x if chosen is None else x[chosen])

    def check(self, points: InputSet) -> None:
        """Try as many of the points as is quick."""
        deadline, top = time.monotonic() + _CHECKING_SECONDS, 0
        self(points.scattered(64))
        while top < points.count and time.monotonic() < deadline:
            stop = min(top + min(top + 64, math.ceil(2**20 / points.dim)), points.count)
            self(points.rows(top, stop))
            top = stop

    def _called(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            result = usercode.call("the function", self.function, x.copy())  # it may work in place
        values = float_array(result, "the function's result", allow_complex=True)
        values = values.astype(np.result_type(values, float), copy=False)
        if not values.ndim:
            return np.full(len(x), values)
        if len(values) != len(x) or not values.size:
            raise InputError(
                f"for x of shape {x.shape}, with an input in each row, the function must return "
                f"({len(x)},) or ({len(x)}, outputs), not {values.shape}"
            )
        return values
