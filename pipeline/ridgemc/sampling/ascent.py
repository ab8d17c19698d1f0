"""Projected ascent from many starts at once, on a function that need not be smooth."""

from collections.abc import Callable

import numpy as np

from ridgemc.arrays import Array

_STEPS = 60


def ascend(
    height_and_gradient: Callable[[Array], tuple[Array, Array]],
    nearest: Callable[[Array], Array],
    starts: Array,
) -> tuple[Array, Array]:
    """Where each start ends, and how high. The set has a size of about 1 in every coordinate.

    Steps take turns between the gradient and its signs. The gradient follows a curved boundary,
    and the signs reach a corner even along coordinates that hardly count.
    """
    points = starts.copy()
    heights, gradients = height_and_gradient(points)
    lengths = np.full((2, len(points), 1), 0.25)
    for step in range(_STEPS):
        length = lengths[step % 2]
        steepest = abs(gradients).max(axis=1, keepdims=True)
        directions = np.sign(gradients) if step % 2 else gradients / np.where(steepest, steepest, 1)
        tried = nearest(points + length * directions)
        new_heights, new_gradients = height_and_gradient(tried)
        rose = new_heights > heights
        points[rose], heights[rose], gradients[rose] = (
            tried[rose],
            new_heights[rose],
            new_gradients[rose],
        )
        length *= np.where(rose, 2, 0.5)[:, None]
    return points, heights
