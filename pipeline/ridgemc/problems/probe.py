"""A few neurons on a few inputs, which show how a problem will round, and what is wrong with it."""

import math

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError
from ridgemc.measures.estimates import reference_of, resampled
from ridgemc.problems.problem import Problem

# Errors are squared, and they reach down to the rounding of these sizes.
_DOUBLE_RANGE, _SINGLE_RANGE = (1e-135, 1e150), (1e-25, 1e25)
# How many times more than its own digits a term may lose to a · x + c.
_DOUBLE_LOSS, _SINGLE_LOSS = 1e12, 100
# E ‖w‖² / V², above which the first neurons count as fewer than a hundred of equal weight.
_MOST_UNEVEN = 10


class Probe:
    def __init__(self, problem: Problem) -> None:
        self._problem, inputs, measure = problem, problem.inputs, problem.measure
        x = np.vstack([problem.first_rows, inputs.rows(inputs.farthest, inputs.farthest + 1)])
        a, c, w = problem.first_neurons()
        x = x if measure.projection is None else x @ measure.projection
        self.arguments, self._weights = x @ a.T + c, measure.outputs.norms(w)
        self._arguments, moments = self.arguments, measure.moments
        self._is_peaked = moments.weight > _MOST_UNEVEN * moments.variation * moments.variation
        if self._is_peaked:
            # Rare neurons carry the weight. The first ones stay, weightless, for the range checks.
            heavy = resampled(measure, len(c))
            a, c = np.vstack([a, heavy.a]), np.append(c, heavy.c)
            self._weights = np.append(0 * self._weights, heavy.v * len(c) / len(heavy.c))
            self._arguments = x @ a.T + c
        self._sizes = {"inputs": abs(x).max(), "directions": abs(a).max()}
        # The size of what is added up into each argument. Either factor alone may overflow squared.
        units = np.where(x.any(axis=0), abs(x).max(axis=0), 1)
        self._summands = np.hypot(np.sqrt(np.square(x / units) @ np.square(a * units).T), c)
        if not np.isfinite(self._summands).all():
            raise OverflowError
        self._features = problem.activation(self._arguments.copy())
        if not np.isfinite(self._features).all():
            name = problem.activation.name
            raise InputError(f"activation: {name} gives a NaN or an infinity on these inputs")
        self.scale = self._sum(self._features)  # S, the largest Σ ‖v_j‖ |β_j(x)|

    def rounding_error(self, dtype: np.dtype[np.floating]) -> float:
        """Of the terms and of their arguments, where large products may cancel."""
        eps, activation = float(np.finfo(dtype).eps), self._problem.activation
        # To one side, since whole numbers can fall exactly on a step, and stay there.
        near, far = (activation(self._arguments + k * eps * self._summands) for k in (4, 8))
        return eps * self.scale + self._sum(np.nan_to_num(far - near)) / 4

    def suits_single_precision(self) -> bool:
        if self._is_peaked:  # a sum that holds a heavy term drops the light ones that follow it
            return False
        sizes = [*self._sizes.values(), *self._checked_sizes().values()]
        return all(_is_within(size, _SINGLE_RANGE) for size in sizes) and self._keeps_digits(
            np.dtype(np.float32), _SINGLE_LOSS
        )

    def check(self) -> None:
        """Refuse what double precision cannot measure."""
        if not math.isfinite(self._problem.measure.total_variation):
            raise InputError("measure: the total variation overflows")
        for name, size in self._checked_sizes().items():
            if not _is_within(size, _DOUBLE_RANGE):
                failure = "overflow" if size > 1 else "underflow"
                raise InputError(
                    f"{name} of size {size:.1g} would {failure} float64 when squared; rescale "
                    f"them to between {_DOUBLE_RANGE[0]} and {_DOUBLE_RANGE[1]}"
                )
        if not self._keeps_digits(np.dtype(np.float64), _DOUBLE_LOSS):
            raise InputError(
                f"inputs: a · x + c adds numbers up to {self._summands.max():.1g}, whose rounding "
                "would swamp the errors; move the inputs and the measure nearer to the origin"
            )

    def _checked_sizes(self) -> dict[str, float]:
        problem, values = self._problem, self.scale
        if 0 < values < _SINGLE_RANGE[0]:  # perhaps these neurons merely miss these inputs
            reference = reference_of(problem.measure, problem.rows(0), problem.activation)
            values = max(values, abs(reference.values).max())
        return {
            "measure: outer weights": max(self._weights.max(), problem.measure.total_variation),
            "inputs: products a · x + c": abs(self._arguments).max(),
            "measure: values of f": values,
        }

    def _keeps_digits(self, dtype: np.dtype[np.floating], loss: float) -> bool:
        return self.rounding_error(dtype) <= loss * float(np.finfo(dtype).eps) * self.scale

    def _sum(self, features: Array) -> float:
        return float((abs(features) @ self._weights).max()) / len(self._weights)


def _is_within(size: float, limits: tuple[float, float]) -> bool:
    return not size or (limits[0] <= size <= limits[1] and math.isfinite(size))
