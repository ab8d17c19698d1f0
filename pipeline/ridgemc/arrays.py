"""The array type of every layer, and the check that turns users' data into it."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ridgemc.errors import InputError

Array: TypeAlias = NDArray[Any]


def float_array(data: ArrayLike, name: str, *, allow_complex: bool = False) -> Array:
    """`data` as contiguous native floats: single precision if that holds it, else double."""
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array") from error
    if array.dtype.kind not in ("biufc" if allow_complex else "biuf"):
        needed = "numbers" if allow_complex else "real numbers"
        raise InputError(f"{name} must hold {needed}, not {array.dtype}")
    single = np.can_cast(array.dtype, np.complex64)
    real, complex_ = (np.float32, np.complex64) if single else (np.float64, np.complex128)
    return np.asarray(array, complex_ if array.dtype.kind == "c" else real, order="C")


def finite_array(data: ArrayLike, name: str, *, allow_complex: bool = False) -> Array:
    array = float_array(data, name, allow_complex=allow_complex)
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise InputError(f"{name} holds a NaN or an infinity at index {place}")
    return array


def real_columns(values: Array) -> Array:
    """Rows of real or complex values as a real matrix, with real and imaginary parts in turn."""
    rows = values[:, None] if values.ndim == 1 else values
    return np.ascontiguousarray(rows).view(rows.real.dtype) if rows.dtype.kind == "c" else rows


def power_of_two_below(size: float, at_most: int = 2**62) -> int:
    """The largest power of two within `size` and `at_most`, and at least 1."""
    return 1 << max(int(min(size, at_most)).bit_length() - 1, 0)


def in_chunks(function: Callable[[Array], Array], rows: Array, cost_per_row: int) -> Array:
    """Apply `function` to so few rows at a time that temporaries of that size stay in cache."""
    step = max(16, 2**16 // cost_per_row)
    return np.concatenate([function(rows[top : top + step]) for top in range(0, len(rows), step)])
