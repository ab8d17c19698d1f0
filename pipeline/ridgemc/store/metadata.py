"""The Zarr documents and coordinates that follow from a header."""

import warnings
from typing import Any

import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.errors import ZarrUserWarning
from zarr.storage import MemoryStore

from ridgemc.store.layout import VARIABLES, Header
from ridgemc.store.place import RECORDS

ROOT = "zarr.json"
_COORDINATE_CHUNK = 4096


def documents(header: Header) -> dict[str, bytes]:
    """Every key of a store that holds no results yet. ROOT alone says what the store's shape is."""
    contents: dict[str, Any] = {}
    store = MemoryStore(contents)
    group = zarr.create_group(store, zarr_format=3, attributes=header.attributes())
    checked = (ZstdCodec(level=1), Crc32cCodec())  # without a checksum, a flipped bit reads as data
    for name in header.variables:
        variable = VARIABLES[name]
        group.create_array(
            name,
            shape=header.shape(name),
            chunks=header.chunks(name),
            dtype=variable.dtype,
            fill_value=variable.blank(()).item(),
            dimension_names=header.dims(name),
            attributes={"long_name": variable.meaning},
            compressors=checked,
        )
    for dim, values in header.coordinates().items():
        group.create_array(
            dim,
            shape=values.shape,
            chunks=(_COORDINATE_CHUNK,),
            dtype=str if values.dtype == object else values.dtype,
            dimension_names=(dim,),
            compressors=checked,
            config={"write_empty_chunks": True},
        )[:] = values
    group.create_group(RECORDS)
    with warnings.catch_warnings():
        # xarray warns if this is missing, and Zarr when writing it, as it is not yet standard.
        warnings.filterwarnings("ignore", "Consolidated metadata", ZarrUserWarning)
        zarr.consolidate_metadata(store)
    return {key: buffer.to_bytes() for key, buffer in contents.items()}
