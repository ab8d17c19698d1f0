"""Projected ascent from many starts at once, on a function that need not be smooth."""

from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from ridgemc.common.arrays import Array
from ridgemc.networks.kernels.compiler import compiled, given, inlined

_CREST, _SIGNS = 1, 2  # turns, after the gradient's


def ascend(
    height_and_gradient: Callable[[Array], tuple[Array, Array]],
    project: Callable[[Array], Array],
    starts: Array,
    steps: int,
    first_length: float = 0.03,
    least_gain: float = 0,
) -> tuple[Array, Array]:
    """Where each start ends, and how high. The set has a size of about 1 in every coordinate.

    Steps take turns between three directions. The gradient follows a curved boundary. Its signs
    reach a corner even along coordinates that hardly count. And where a step has overshot a kink,
    the slopes on its two sides tell how the crest runs. It stops early once no start, by repeating
    the rise of its last six steps, would pass the highest by the share `least_gain`.
    """
    points, moved = starts.copy(), np.empty(starts.shape)
    heights, gradients = (each.copy() for each in height_and_gradient(points))
    beyond = gradients.copy()  # at the other end of the last step
    lengths, (move, keep_rises) = np.full((3, len(points)), first_length), _kernels()
    earlier = deque([heights - np.inf], 2)  # at the start of each of the last rounds
    for step in range(steps):
        if not (turn := step % 3):
            if (2 * heights - earlier[0]).max() < (1 + least_gain) * heights.max():
                break
            earlier.append(heights.copy())
        move(turn, points, gradients, beyond, lengths[turn], moved)
        tried = project(moved)
        found = map(np.ascontiguousarray, (tried, *height_and_gradient(tried)))
        keep_rises(*found, points, heights, gradients, beyond, lengths[turn])
    return points, heights


def _move(
    turn: int, points: Array, gradients: Array, beyond: Array, lengths: Array, moved: Array
) -> None:
    for i in range(len(points)):
        here, there, step = gradients[i], beyond[i], moved[i]
        share = _crest_share(here, there) if turn == _CREST else 0.0
        for k in range(len(step)):
            step[k] = np.sign(here[k]) if turn == _SIGNS else here[k] - share * (here[k] - there[k])
        steepest = _largest(step)
        for k in range(len(step)):
            step[k] = points[i, k] + lengths[i] * (step[k] / steepest)


@inlined
def _crest_share(first: Array, second: Array) -> float:
    """Of the second gradient in the shortest mix of the two, which rises under both."""
    unit, along, square = _largest(first), 0.0, 0.0  # so that squares stay in range
    for k in range(len(first)):
        gap = (first[k] - second[k]) / unit
        along += first[k] / unit * gap
        square += gap * gap
    return min(along / square, 1.0) if along > 0 and square > 0 else 0.0


@inlined
def _largest(values: Array) -> float:
    """Their largest size, or 1 if all are 0."""
    top = 0.0
    for value in values:
        top = max(top, abs(value))
    return top if top else 1.0


def _keep_rises(
    tried: Array,
    new_heights: Array,
    new_gradients: Array,
    points: Array,
    heights: Array,
    gradients: Array,
    beyond: Array,
    lengths: Array,
) -> None:
    for i in range(len(points)):
        rose = new_heights[i] > heights[i]
        lengths[i] *= 2 if rose else 0.4
        for k in range(points.shape[1]):
            beyond[i, k] = gradients[i, k] if rose else new_gradients[i, k]
        if rose:
            heights[i] = new_heights[i]
            for k in range(points.shape[1]):
                points[i, k], gradients[i, k] = tried[i, k], new_gradients[i, k]


@cache
def _kernels() -> tuple[Any, Any]:
    """In NumPy a step takes twenty calls, and threads lose more at each than it computes."""
    rows, numbers = types.float64[:, ::1], types.float64[::1]
    found = given(types.float64, 2), given(types.float64, 1), given(types.float64, 2)
    return (
        compiled(_move, (types.int64, rows, rows, rows, numbers, rows), ""),
        compiled(_keep_rises, (*found, rows, numbers, rows, rows, numbers), ""),
    )
