"""The ridgelet transform R F(a, c) = ∫ F(x) ρ(⟨a, x⟩ + c) μ(dx), from samples of F under μ."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ridgemc.common.arrays import Array, check_aligned, finite_array, row_labels
from ridgemc.errors import InputError, located
from ridgemc.networks.activations import Activation, ActivationLike, as_activation
from ridgemc.networks.blas import serial_blas
from ridgemc.networks.cores import on_all_cores
from ridgemc.networks.evaluator import Evaluator

_TILE_POINTS, _TILE_NEURONS = 1024, 64  # a tile of features stays in cache
_MOST_SHARES = 8  # of the points; each holds sums for all neurons


def ridgelet_transform(
    x: ArrayLike, y: ArrayLike, a: ArrayLike, c: ArrayLike, filter: ActivationLike = "he4"
) -> tuple[Array, Array]:
    """The mean of y_i ρ(a · x_i + c), and its standard error if the x_i are independent draws.

    `x` is (M, d), and `y` is (M) or (M, m), real or complex. `a` (..., d) and `c` (...) broadcast,
    and both results are (...) or (..., m). Where `x` is (M), `a` has no last axis either.
    """
    with located("filter"):
        rho = as_activation(filter)
    points, values = finite_array(x, "x"), finite_array(y, "y", allow_complex=True)
    directions, biases = finite_array(a, "a"), finite_array(c, "c")
    if points.ndim == 1:
        points, directions = points[:, None], directions[..., None]
    shape = _grid_shape(points, values, directions, biases)
    check_aligned(row_labels(x), row_labels(y))
    count, dim = points.shape
    directions = np.broadcast_to(directions, (*shape, dim)).reshape(-1, dim)
    biases = np.broadcast_to(biases, shape).ravel()

    columns = values.reshape(count, -1).astype(np.result_type(values, float))
    units = abs(columns).max(axis=0, initial=np.finfo(float).tiny)  # or squares could overflow
    tops = range(0, count, _TILE_POINTS)
    shares = [tops[first::_MOST_SHARES] for first in range(min(len(tops), _MOST_SHARES))]
    with serial_blas():
        parts = on_all_cores(
            partial(_sums, points, columns / units, directions, biases, rho), shares
        )
    means, squares = (np.sum(each, axis=0) / count for each in zip(*parts, strict=True))
    errors = np.sqrt(np.maximum(squares - abs(means) ** 2, 0) / (count - 1))
    shape += values.shape[1:]
    return (means * units).reshape(shape), (errors * units).reshape(shape)


def _grid_shape(x: Array, y: Array, a: Array, c: Array) -> tuple[int, ...]:
    if x.ndim != 2 or len(x) < 2 or not x.size:
        raise InputError(f"x has shape {x.shape}, but must be (points, dimension), with 2 or more")
    if y.ndim not in (1, 2) or len(y) != len(x) or not y.size:
        raise InputError(f"y has shape {y.shape}, but must be ({len(x)},) or ({len(x)}, outputs)")
    if a.shape[-1:] != x.shape[1:]:
        raise InputError(f"a has shape {a.shape}, but its last axis must have {x.shape[1]} values")
    try:
        return np.broadcast_shapes(a.shape[:-1], c.shape)
    except ValueError:
        raise InputError(
            f"c has shape {c.shape}, but must broadcast with the directions' {a.shape[:-1]}"
        ) from None


def _sums(
    x: Array, y: Array, a: Array, c: Array, rho: Activation, tops: range
) -> tuple[Array, Array]:
    """Σ y ρ and Σ |y ρ|², over the tiles of points that start at `tops`: (neurons, outputs)."""
    shape = len(a), y.shape[1]
    sums, squares = np.zeros(shape, complex if rho.is_complex else y.dtype), np.zeros(shape)
    for top in tops:
        rows = slice(top, top + _TILE_POINTS)
        evaluator, y_squared = Evaluator(x[rows], rho), abs(y[rows]) ** 2
        for first in range(0, len(a), _TILE_NEURONS):
            run = slice(first, first + _TILE_NEURONS)
            features = evaluator.features(a[run], c[run])
            sums[run] += features @ y[rows]
            squares[run] += (features * features.conj()).real @ y_squared
    return sums, squares
