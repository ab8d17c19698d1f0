"""The names that pandas, xarray and Zarr give the columns of an array."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np

from ridgemc.errors import InputError
from ridgemc.inputs.columns import Header, Names, is_index_name

_Coordinate = tuple[Sequence[Any], Any]  # the axes that it lies along, and its labels


def array_header(values: Any, dim: int) -> Header:
    if hasattr(values, "indexes"):
        sizes = {axis: values.sizes[axis] for axis in values.dims[1:]}
        return _header(sizes, {key: (each.dims, each) for key, each in values.coords.items()}, dim)
    if hasattr(values, "columns"):
        named = _named([list(getattr(values, "column_names", values.columns))])
        return named if len(values.columns) == dim else Header()
    return Header()


def zarr_header(location: str, dim: int) -> Header:
    """xarray keeps each coordinate in an array of that name, beside the one labelled."""
    import zarr

    array, group = zarr.open_array(location, mode="r"), location.rstrip("/").rpartition("/")[0]
    axes = _axes(array)
    if not axes or not all(axes):
        return Header()
    sizes, coordinates = dict(zip(axes[1:], array.shape[1:], strict=True)), {}
    for name in (*sizes, *str(array.attrs.get("coordinates", "")).split()):
        with suppress(FileNotFoundError):
            labels = zarr.open_array(f"{group}/{name}", mode="r")
            coordinates[name] = (_axes(labels) or [name], labels)
    return _header(sizes, coordinates, dim)


def _axes(array: Any) -> Any:
    return getattr(array.metadata, "dimension_names", array.attrs.get("_ARRAY_DIMENSIONS"))


def _header(sizes: Mapping[Any, int], coordinates: Mapping[Any, _Coordinate], dim: int) -> Header:
    """From every coordinate along the axes in `sizes`, which are all but the first."""
    if not sizes or prod(sizes.values()) != dim:
        return Header()
    places = dict(zip(sizes, np.indices(list(sizes.values())).reshape(-1, dim), strict=True))
    labels = {axis: list(map(str, each)) for axis, each in places.items()}  # of each column
    for name, (axes, values) in coordinates.items():
        if axes and values.shape == tuple(map(sizes.get, axes)):
            found = np.asarray(values[...])[tuple(places[axis] for axis in axes)].tolist()
            labels[name] = [
                each.decode() if isinstance(each, bytes) else str(each) for each in found
            ]
            if len(axes) == 1 and axes[0] not in coordinates and len(set(found)) > 1:
                labels.pop(axes[0], None)  # a mere position would contradict these labels

    def joined(names: list[Any]) -> Names:
        pairs = ([f"{name}={label}" for label in labels[name]] for name in names)
        return tuple(" ".join(sorted(point)) for point in zip(*pairs, strict=True))

    # Labels that repeat name a column together, as in a grid, whatever the order of its axes.
    repeated = [name for name, each in labels.items() if len(set(each)) < dim]
    groups = [repeated, [axis for axis in sizes if axis in labels], *([each] for each in repeated)]
    is_flat = len(sizes) == 1
    rows = [
        each
        for name, each in labels.items()
        if (is_flat if name in sizes else name not in repeated)
    ]
    return _named(rows, [joined(group) for group in groups if group and (repeated or not is_flat)])


def _named(rows: Sequence[Sequence[object]], hints: Sequence[Names] = ()) -> Header:
    for name in (name for row in rows for name in row):
        if is_index_name(str(name)):
            raise InputError(f"the column {name!r} looks like an index; remove or rename it")
    return Header.of(rows, hints)
