"""The numbers that an array stands for: unpacked, and masked wherever it marks one as missing."""

import base64
import dataclasses
import struct
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgemc.errors import InputError

_MARKS = ("_FillValue", "missing_value", "nodata")
_PACKING = ("scale_factor", "add_offset")
_RARE_VALUE = 113  # any number would do, but each block that holds it is read twice


def decoded(data: Any) -> NDArray[Any]:
    """An array, perhaps a masked one, from lists, NumPy, pandas, xarray, Dask, PyTorch or Zarr."""
    if isinstance(data, np.ndarray):
        return data
    if isinstance(data, list | tuple):
        return np.ma.stack(list(map(decoded, data))) if _holds_marks(data) else np.asarray(data)
    library = type(data).__module__.partition(".")[0]
    if library == "zarr":
        return DecodedZarr(data)[...]
    if library == "torch":  # NumPy has no bfloat16
        data = data.detach().cpu().resolve_conj()
        return np.asarray(data.float() if str(data.dtype) == "torch.bfloat16" else data)
    values = np.asanyarray(data.compute() if _is_dask(data) else data)
    if library == "pandas" and values.dtype == object:  # as columns that allow pd.NA are
        types = data.dtypes if data.ndim == 2 else [data.dtype]
        if all(each.kind in "biuf" for each in types):
            values = np.ma.array(data.to_numpy(float, na_value=np.nan), mask=np.array(data.isna()))
    # Once xarray has unpacked an array, the attributes that remain still describe the codes.
    is_unpacked = any(key in getattr(data, "encoding", ()) for key in _PACKING)
    return values if is_unpacked else unpacked(values, getattr(data, "attrs", {}))


class DecodedZarr:
    """A Zarr array that decodes each slice as it is read."""

    def __init__(self, array: Any) -> None:
        self._array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, rows: Any) -> NDArray[Any]:
        array, fill = self._array, self._array.metadata.fill_value
        if self.dtype.kind not in "biuf":
            return np.asarray(array[rows])
        # Zarr fills with 0 unless told otherwise. xarray keeps _FillValue here in format 2.
        is_mark = fill is not None and (fill != 0 or "_ARRAY_DIMENSIONS" in array.attrs)
        if is_mark:
            return unpacked(np.asarray(array[rows]), array.attrs, [fill])
        return unpacked(self._written(rows), array.attrs)

    def _written(self, rows: Any) -> NDArray[Any]:
        """An absent chunk, even within a shard, shows in that it follows the fill value."""
        import zarr

        rare = self.dtype.type(_RARE_VALUE)
        metadata = dataclasses.replace(self._array.metadata, fill_value=rare)
        values = np.asarray(zarr.Array(zarr.AsyncArray(metadata, self._array.store_path))[rows])
        if (values == rare).any() and (self._array[rows] != values)[values == rare].any():
            raise InputError(
                "some chunks were never written; finish writing the array, or if they are zeros, "
                "write it with config={'write_empty_chunks': True}"
            )
        return values


def _is_dask(data: Any) -> bool:
    """A Dask array keeps its mask when it is computed, but not when NumPy converts it."""
    return type(data).__module__.startswith("dask.")


def _holds_marks(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return any(map(_holds_marks, data))
    return (
        isinstance(data, np.ma.MaskedArray) or _is_dask(data) or bool(getattr(data, "attrs", None))
    )


def unpacked(
    stored: NDArray[Any], attributes: Mapping[str, Any], marks: Iterable[Any] = ()
) -> NDArray[Any]:
    """Follow the CF conventions, by which netCDF and xarray pack numbers and mark missing ones."""
    if not (attributes or marks) or stored.dtype.kind not in "biuf":
        return stored
    if " since " in str(attributes.get("units")) or "timedelta" in str(attributes.get("dtype")):
        raise InputError("the array holds encoded times; convert them to plain numbers")
    sign = {"true": "u", "false": "i"}.get(str(attributes.get("_Unsigned")).lower())
    codes = (
        stored.astype(f"{sign}{stored.itemsize}") if sign and stored.dtype.kind in "iu" else stored
    )
    values = codes
    if any(key in attributes for key in _PACKING):
        scale, offset = attributes.get("scale_factor", 1), attributes.get("add_offset", 0)
        values = codes * np.asarray(scale, np.float64) + np.asarray(offset, np.float64)

    missing = _outside_valid_range(codes, values, attributes)
    for mark in (*marks, *(attributes.get(key) for key in _MARKS)):
        for number in _numbers(mark):
            with np.errstate(over="ignore"):  # a Python float is rounded as the array's were
                missing |= (stored == number) | (codes == number)
    return np.ma.array(values, mask=missing) if missing.any() else values


def _outside_valid_range(
    codes: NDArray[Any], values: NDArray[Any], attributes: Mapping[str, Any]
) -> NDArray[Any]:
    ends = attributes.get("valid_min", -np.inf), attributes.get("valid_max", np.inf)
    low, high = (np.asarray(end).item() for end in attributes.get("valid_range", ends))
    # Limits are meant to be codes, but those that are not whole numbers cannot be.
    are_codes = codes.dtype.kind == "f" or isinstance(low, int) or isinstance(high, int)
    limited = codes if are_codes else values
    with np.errstate(over="ignore"):
        return np.asarray((limited < low) | (limited > high))


def _numbers(mark: Any) -> list[float]:
    if isinstance(mark, str) and len(mark) == 12 and mark.endswith("="):
        return list(struct.unpack("<d", base64.b64decode(mark)))  # how xarray writes a float
    return [] if mark is None else [float(each) for each in np.ravel(mark)]
