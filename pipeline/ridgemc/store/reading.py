"""Read a store, telling results from what is missing and from what is damaged."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import zarr

from ridgemc.errors import InputError, RunError, located
from ridgemc.store.layout import Header
from ridgemc.store.metadata import ROOT
from ridgemc.store.place import Place, place_of
from ridgemc.store.results import Results

if TYPE_CHECKING:
    import xarray as xr

ZarrArray: TypeAlias = "zarr.Array[Any]"

# What Zarr and its codecs raise on bytes that are not what was written.
_UNREADABLE = (ValueError, RuntimeError, TypeError, KeyError, EOFError)


@dataclass
class Snapshot:
    results: Results  # blank where a chunk is missing or damaged
    arrays: dict[str, ZarrArray]
    damaged: list[str] = field(default_factory=list)  # keys of chunks that fail their checksum
    lost: list[str] = field(default_factory=list)  # other keys that are absent or unreadable


def open(store: str | PathLike[str], *, skip_damaged: bool = False) -> xr.Dataset:
    """A store's results, loaded, with sorted coordinates, and NaN where not yet computed.

    Damage is an error, unless `skip_damaged` asks for it to be read as NaN too.
    """
    place = place_of(store)
    snapshot = read(place)
    if snapshot.damaged and not skip_damaged:
        raise RunError(
            f"{place}: {len(snapshot.damaged)} chunk(s) are damaged, such as "
            f"{snapshot.damaged[0]}; run the workflow again to compute them anew"
        )
    return snapshot.results.to_dataset()


def header_at(place: Place) -> Header | None:
    """None if there is no root document."""
    with located(place):
        if (root := place.read(ROOT)) is None:
            return None
        try:
            attributes = dict(json.loads(root)["attributes"])
        except _UNREADABLE as error:
            raise InputError(f"this is not a ridgemc store, or its {ROOT} is damaged") from error
        return Header.of(attributes)


def open_arrays(place: Place, *, writable: bool = False) -> tuple[Header, dict[str, ZarrArray]]:
    """The header and all arrays, from one reading of the root, which an extension may replace."""
    if header_at(place) is None:
        cause = "there is no store here" if place.is_vacant() else "this is not a ridgemc store"
        raise InputError(f"{place}: {cause}")
    damage = RunError(f"{place}: {ROOT} is damaged; restore it from a copy")
    try:
        group = zarr.open_group(place.location, mode="r+" if writable else "r", zarr_format=3)
        header, arrays = Header.of(group.attrs), dict(group.arrays())
        found = [(arrays[name].shape, arrays[name].chunks) for name in header.variables]
    except _UNREADABLE as error:
        raise damage from error
    if found != [(header.shape(name), header.chunks(name)) for name in header.variables]:
        raise damage
    return header, arrays


def read(place: Place) -> Snapshot:
    header, arrays = open_arrays(place)
    snapshot = Snapshot(Results(header), arrays)
    for name, values in snapshot.results.arrays.items():
        try:
            values[...] = arrays[name][...]
        except _UNREADABLE:
            for key, region in chunks(arrays[name]):
                try:
                    values[region] = arrays[name][region]
                except _UNREADABLE:
                    snapshot.damaged.append(key)
    return snapshot


def inspect(place: Place) -> Snapshot:
    """`read`, and also check what only other readers of the store, such as xarray, depend on."""
    snapshot = read(place)
    if not snapshot.results.finished().any():
        return snapshot  # the store may still be in the making
    for name in snapshot.arrays:
        try:
            json.loads(place.read(f"{name}/{ROOT}") or "")
        except ValueError:
            snapshot.lost.append(f"{name}/{ROOT}")
    # NaN is a value of the bound, so only the absence of its chunk shows that it is gone.
    snapshot.lost += [key for key, _ in chunks(snapshot.arrays["bound"]) if not place.read(key)]
    for dim, values in snapshot.results.header.coordinates().items():
        try:
            is_intact = np.array_equal(snapshot.arrays[dim][...], values)
        except _UNREADABLE:
            is_intact = False
        snapshot.lost += [] if is_intact else [f"{dim}/c"]
    return snapshot


def chunks(array: ZarrArray) -> Iterator[tuple[str, tuple[slice, ...]]]:
    """The key and the region of every chunk."""
    for index in np.ndindex(array.cdata_shape if array.ndim else ()):
        yield f"{array.path}/{array.metadata.encode_chunk_key(index)}", region_of(array, index)


def region_of(array: ZarrArray, index: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, array.chunks, strict=True))
