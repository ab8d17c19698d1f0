"""The names that pandas, xarray and Zarr give the columns of an array."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from ridgemc.errors import InputError
from ridgemc.inputs.columns import Header, is_index_name


def array_header(values: Any, dim: int) -> Header:
    if hasattr(values, "indexes"):
        axes = {axis: values[axis].to_numpy().tolist() for axis in values.dims[1:]}
    elif hasattr(values, "columns"):
        axes = {"columns": list(values.columns)}
    else:
        return Header()
    return _header(axes, dim)


def zarr_header(location: str, dim: int) -> Header:
    """xarray keeps the labels of an axis in an array of that name, beside the one labelled."""
    import zarr

    array, group = zarr.open_array(location, mode="r"), location.rstrip("/").rpartition("/")[0]
    names: Any = getattr(array.metadata, "dimension_names", array.attrs.get("_ARRAY_DIMENSIONS"))
    if not names or not all(names):
        return Header()
    axes = {}
    for axis, size in zip(names[1:], array.shape[1:], strict=True):
        try:
            labels = zarr.open_array(f"{group}/{axis}", mode="r")
        except FileNotFoundError:
            axes[axis] = list(range(size))
        else:
            axes[axis] = np.asarray(labels[...]).tolist() if labels.shape == (size,) else []
    return _header(axes, dim)


def _header(axes: Mapping[Any, list[Any]], dim: int) -> Header:
    """From the labels along each axis but the first."""
    if len(axes) > 1:  # a point of a grid has the same name in any order of the axes
        labels = ([f"{axis}={label}" for label in each] for axis, each in axes.items())
        points = tuple(" ".join(sorted(point)) for point in product(*labels))
        return Header(hints=(points,) if len(points) == dim else ())
    names = next(iter(axes.values()), [])
    for name in names:
        if is_index_name(str(name)):
            raise InputError(f"the column {name!r} looks like an index; remove or rename it")
    return Header.of([names] if len(names) == dim else [])
