"""The array type of every layer, and the check that turns users' data into it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ridgemc.common.decoding import decoded
from ridgemc.errors import InputError

Array: TypeAlias = NDArray[Any]


def plain_array(data: ArrayLike, name: str) -> Array:
    """What `np.asarray` gives, but with packed numbers unpacked and missing ones refused."""
    try:
        array = decoded(data)
    except (ValueError, TypeError, RuntimeError) as error:  # PyTorch raises the last two
        raise InputError(f"{name} is not a rectangular array of plain numbers: {error}") from error
    if np.ma.is_masked(array):
        place = np.argwhere(np.atleast_1d(np.ma.getmaskarray(array)))[0].tolist()
        raise InputError(f"{name} is marked as missing at index {place}; fill in or remove that")
    if array.itemsize == 1 and array.dtype.type.__module__ == "ml_dtypes":  # float8, int4 and so on
        raise quantised(name, f"it has the type {array.dtype}")
    return np.asarray(array)


def is_array(value: object) -> bool:
    """Whether this is a list, or an array or a table of any library that converts to NumPy's."""
    return hasattr(value, "__array__") or isinstance(value, list | tuple)


def row_labels(values: Any) -> list[str]:
    """The index of a table, or the first coordinate of a labelled array, if it has one."""
    if hasattr(values, "indexes") and values.dims:
        index = values.indexes.get(values.dims[0])
    else:
        index = getattr(values, "index", None)
    return np.asarray(index).astype(str).tolist() if is_array(index) else []


def check_aligned(first: Sequence[str], second: Sequence[str]) -> None:
    """Rows are paired by position, so their labels, as far as both are known, must agree."""
    if any(ours != theirs for ours, theirs in zip(first, second, strict=False)):
        raise InputError("x and y have different indexes; align their rows first")


def quantised(name: str, evidence: str) -> InputError:
    return InputError(
        f"{name} looks quantised, as {evidence}; supply the values that it stands for, as floats"
    )


def float_array(data: ArrayLike, name: str, *, allow_complex: bool = False) -> Array:
    """`data` as contiguous native floats: single precision if that holds it, else double."""
    array = plain_array(data, name)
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


def weight_array(data: ArrayLike, name: str, *, allow_complex: bool = False) -> Array:
    """Short integers are the codes of quantised weights. Whole numbers that are typed are long."""
    array = plain_array(data, name)
    if array.dtype.kind in "iu" and array.itemsize <= 2:
        raise quantised(name, f"it has the type {array.dtype}")
    return finite_array(array, name, allow_complex=allow_complex)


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


def difference_step(values: Array) -> float:
    """For a central difference at these values: it balances rounding against curvature."""
    return 1e-6 * (float(abs(values).mean()) or 1)
