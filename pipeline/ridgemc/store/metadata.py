"""The Zarr documents that follow from a header, and the bytes of chunks. Nothing here does I/O."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import zarr
from zarr.buffer.cpu import Buffer
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.storage import MemoryStore

from ridgemc.common.arrays import Array
from ridgemc.common.labels import LABEL, dimension_name
from ridgemc.store.header import Header
from ridgemc.store.storage import RECORDS

ROOT = "zarr.json"
SPARE_ROOT = f"{RECORDS}/root.json"
# What Zarr and its codecs raise on bytes that are not what was written.
UNREADABLE = (ValueError, RuntimeError, TypeError, KeyError, EOFError, AttributeError)
_COORDINATE_CHUNK = 4096

Region = tuple[slice, ...]


def documents(header: Header) -> dict[str, bytes]:
    """Every key of a store that holds no results yet. ROOT alone says what the store's shape is."""
    contents: dict[str, Any] = {}
    store = MemoryStore(contents)
    group = zarr.create_group(store, zarr_format=3, attributes=header.attributes())
    checked = (ZstdCodec(level=1), Crc32cCodec())  # without a checksum, a flipped bit reads as data
    labels = " ".join([LABEL, *map(dimension_name, header.listed)])
    for name, variable in header.variables.items():
        group.create_array(
            name,
            shape=header.shape(name),
            chunks=header.chunks(name),
            dtype=str if variable.is_text else float,
            fill_value=variable.blank(()).item(),
            dimension_names=header.dims(name),
            attributes=variable.attrs | {"coordinates": labels},
            compressors=checked,
        )
    for name, values in header.coordinates().items():
        group.create_array(
            name,
            shape=values.shape,
            chunks=(_COORDINATE_CHUNK,),
            dtype=str if values.dtype == object else values.dtype,
            dimension_names=(header.along(name),),
            compressors=checked,
            config={"write_empty_chunks": True},
        )[:] = values
    group.create_group(RECORDS)
    written = {key: buffer.to_bytes() for key, buffer in contents.items()}
    return written | {ROOT: _consolidated(written)}


def _consolidated(written: Mapping[str, bytes]) -> bytes:
    """The root with its members' metadata. Zarr's own function warns, past any thread's filter."""
    inline = {"kind": "inline", "must_understand": False}
    nodes = {key: json.loads(each) for key, each in sorted(written.items()) if key.endswith(ROOT)}
    root = nodes.pop(ROOT)
    members = {key.removesuffix(f"/{ROOT}"): node for key, node in nodes.items()}
    members[RECORDS]["consolidated_metadata"] = inline | {"metadata": {}}
    root["consolidated_metadata"] = inline | {"metadata": members}
    return json.dumps(root, indent=2).encode()


class Chunks:
    """Turns values into the bytes of chunks and back, as a root document describes them."""

    def __init__(self, root: bytes) -> None:
        self._contents: dict[str, Any] = {ROOT: Buffer.from_bytes(root)}
        group = zarr.open_group(MemoryStore(self._contents), mode="r+", zarr_format=3)
        self.arrays = dict(group.arrays())

    def key(self, name: str, index: tuple[int, ...]) -> str:
        return f"{name}/{self.arrays[name].metadata.encode_chunk_key(index)}"

    def region(self, name: str, index: tuple[int, ...]) -> Region:
        lengths = self.arrays[name].chunks
        return tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, lengths, strict=True))

    def regions(self, name: str) -> Iterator[tuple[str, Region]]:
        """The key and the region of each of an array's chunks."""
        array = self.arrays[name]
        for index in np.ndindex(array.cdata_shape if array.ndim else ()):
            yield self.key(name, index), self.region(name, index)

    def encode(self, name: str, index: tuple[int, ...], values: Array) -> bytes:
        """One chunk of the whole array `values`."""
        region = self.region(name, index)
        self.arrays[name].with_config({"write_empty_chunks": True})[region] = values[region]
        return bytes(self._contents.pop(self.key(name, index)).to_bytes())

    def decode(self, name: str, stored: Mapping[str, bytes], values: Array) -> list[str]:
        """Fill `values` from the stored chunks, and return the keys of those that are damaged."""
        self._contents.update({key: Buffer.from_bytes(each) for key, each in stored.items()})
        damaged = []
        try:
            values[...] = self.arrays[name][...]
        except UNREADABLE:
            for key, region in self.regions(name):
                try:
                    values[region] = self.arrays[name][region]
                except UNREADABLE:
                    damaged.append(key)
        for key in stored:
            del self._contents[key]
        return damaged
