"""Projected ascent from many starts at once, on a function that need not be smooth."""

from collections.abc import Callable

import numpy as np

from ridgemc.common.arrays import Array


def ascend(
    height_and_gradient: Callable[[Array], tuple[Array, Array]],
    project: Callable[[Array], Array],
    starts: Array,
    steps: int,
    first_length: float = 0.03,
) -> tuple[Array, Array]:
    """Where each start ends, and how high. The set has a size of about 1 in every coordinate.

    Steps take turns between three directions. The gradient follows a curved boundary. Its signs
    reach a corner even along coordinates that hardly count. And where a step has overshot a kink,
    the slopes on its two sides tell how the crest runs.
    """
    points = starts.copy()
    heights, gradients = height_and_gradient(points)
    beyond = gradients.copy()  # at the other end of the last step
    lengths = np.full((3, len(points), 1), first_length)
    for step in range(steps):
        turn = step % 3
        if turn == 0:
            directions = gradients
        else:
            directions = _along_crest(gradients, beyond) if turn == 1 else np.sign(gradients)
        steepest = abs(directions).max(axis=1, keepdims=True)
        tried = project(points + lengths[turn] * directions / np.where(steepest, steepest, 1))
        new_heights, new_gradients = height_and_gradient(tried)
        rose = new_heights > heights
        beyond = np.where(rose[:, None], gradients, new_gradients)
        points[rose], heights[rose] = tried[rose], new_heights[rose]
        gradients[rose] = new_gradients[rose]
        lengths[turn] *= np.where(rose, 2, 0.4)[:, None]
    return points, heights


def _along_crest(first: Array, second: Array) -> Array:
    """The shortest mix of two gradients, which rises under both."""
    unit = np.ldexp(
        1.0, np.frexp(abs(first).max(axis=1, keepdims=True))[1]
    )  # squares stay in range
    first, gaps = first / unit, (first - second) / unit
    squares = (gaps * gaps).sum(axis=1, keepdims=True)
    shares = (first * gaps).sum(axis=1, keepdims=True) / np.where(squares, squares, 1)
    return np.asarray(first - np.clip(shares, 0, 1) * gaps)
