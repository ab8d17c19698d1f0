"""Read a store, telling results from what is missing and from what is damaged."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError, RunError, located
from ridgemc.store.header import Header
from ridgemc.store.locations import storage_at
from ridgemc.store.metadata import ROOT, SPARE_ROOT, UNREADABLE, Chunks
from ridgemc.store.results import Results
from ridgemc.store.storage import Storage

if TYPE_CHECKING:
    import xarray as xr


@dataclass
class Snapshot:
    results: Results  # blank where a chunk is missing or damaged
    chunks: Chunks
    damaged: list[str] = field(default_factory=list)  # keys that do not hold what was written


def open(store: str | PathLike[str], *, skip_damaged: bool = False) -> xr.Dataset:
    """A store's results, loaded, with sorted coordinates, and NaN where not yet computed.

    Damage is an error, unless `skip_damaged` asks for it to be read as NaN too.
    """
    storage = storage_at(store)
    snapshot = read(storage)
    if snapshot.damaged and not skip_damaged:
        raise RunError(
            f"{storage}: {len(snapshot.damaged)} file(s) are damaged, such as "
            f"{snapshot.damaged[0]}; run the workflow again to repair the store"
        )
    return snapshot.results.to_dataset()


def holds_store(storage: Storage) -> bool:
    """False if the storage is vacant. Anything that is neither is refused."""
    is_vacant = storage.is_vacant()  # first, since a run may be creating the store just now
    if not is_vacant:
        _layout(storage)
    return not is_vacant


def read(storage: Storage) -> Snapshot:
    """The root is read once, so the snapshot has one shape even if a run extends the store."""
    snapshot = _layout(storage)
    for name, values in snapshot.results.arrays.items():
        stored = storage.read_all(key for key, _ in snapshot.chunks.regions(name))
        snapshot.damaged += snapshot.chunks.decode(name, stored, values)
    return snapshot


def inspect(storage: Storage) -> tuple[Snapshot, Array]:
    """`read`, with a check of what only other readers of the store, such as xarray, depend on.

    Also returns whether each case has all the values that belong to it as a whole.
    """
    snapshot = read(storage)
    results, chunks = snapshot.results, snapshot.chunks
    # NaN is a value of the bound, so only the absence of its chunk shows that it is missing.
    described, bounds = results.described(), dict(chunks.regions("bound"))
    for key in bounds.keys() - storage.read_all(bounds).keys():
        described[bounds[key][:-1]] = False
    if not results.finished().any():
        return snapshot, described  # the store may still be in the making
    for key in (f"{name}/{ROOT}" for name in chunks.arrays):
        try:
            json.loads(storage.read(key) or "")
        except ValueError:
            snapshot.damaged.append(key)
    for dim, expected in results.header.coordinates().items():
        regions, found = dict(chunks.regions(dim)), np.zeros_like(expected)
        stored = storage.read_all(regions)
        unreadable = chunks.decode(dim, stored, found)
        wrong = (found != expected) & ((found == found) | (expected == expected))  # NaN is a label
        snapshot.damaged += [
            key
            for key, region in regions.items()
            if key not in stored or key in unreadable or wrong[region].any()
        ]
    return snapshot, described


def _layout(storage: Storage) -> Snapshot:
    """A snapshot with no results yet, from the root, or from its spare copy if that is damaged."""
    with located(storage):
        root = storage.read(ROOT)
        try:
            return _blank(root)
        except (InputError, RunError) as error:
            if spare := storage.read(SPARE_ROOT):
                snapshot = _blank(spare)
                snapshot.damaged.append(ROOT)
                return snapshot
            if root is None and storage.is_vacant():
                raise InputError("there is no store here") from None
            if isinstance(error, RunError):
                raise RunError(f"{storage}: {error}") from error
            raise


def _blank(root: bytes | None) -> Snapshot:
    try:
        attributes = dict(json.loads(root or "")["attributes"])
    except UNREADABLE as error:
        raise InputError("this is not a ridgemc store") from error
    header = Header.of(attributes)
    damage = RunError(f"{ROOT} is damaged; restore it from a copy")
    try:
        chunks = Chunks(root or b"")
        arrays = {name: chunks.arrays[name] for name in [*header.variables, *header.coordinates()]}
    except UNREADABLE as error:
        raise damage from error
    for name in header.variables:
        if (arrays[name].shape, arrays[name].chunks) != (header.shape(name), header.chunks(name)):
            raise damage
    return Snapshot(Results(header), chunks)
