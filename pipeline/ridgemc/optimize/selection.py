"""Greedy choice of neurons from one Gram matrix, by orthogonal least squares."""

from collections.abc import Sequence

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.optimize.least_squares import NormalEquations, squared_lengths


def select(
    equations: NormalEquations,
    count: int,
    penalties: Array,
    centre: Array,
    intercept: bool,
    begun: Sequence[int] = (),
) -> Array:
    """Each next neuron is the one that most lowers ‖Φv + bias − Y‖² + Σ λ_j ‖v_j − centre_j‖².

    Neurons that are not chosen have v_j = 0. This is a Cholesky factorisation pivoted by that gain.
    The first choices are `begun`.
    """
    feature_means, target_means = equations.means(intercept)
    sums = equations.feature_sums.conj()
    # For each neuron, its part orthogonal to the chosen ones: ‖part‖², and ⟨part, Y⟩.
    unexplained = np.maximum(equations.energies - (sums * feature_means).real, 0) + penalties
    cross = equations.cross - np.outer(sums, target_means) + penalties[:, None] * centre
    cross /= abs(cross).max() or 1  # which changes no choice, and keeps its squares in range
    factor = np.empty((count, len(sums)), equations.gram.dtype)
    chosen = np.empty(count, np.int64)
    for step in range(count):
        gains = squared_lengths(cross) / unexplained
        gains[chosen[:step]] = -1
        chosen[step] = best = begun[step] if step < len(begun) else int(gains.argmax())
        length = np.sqrt(unexplained[best])
        column = equations.column(best) - sums * feature_means[best]
        factor[step] = (column - factor[:step, best].conj() @ factor[:step]) / length
        factor[step, chosen[: step + 1]] = 0  # or rounding there could grow from step to step
        cross -= np.outer(factor[step], cross[best] / length)
        unexplained = np.maximum(unexplained - abs(factor[step]) ** 2, penalties)
    return chosen
