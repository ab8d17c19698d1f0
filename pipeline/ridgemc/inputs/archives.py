"""One array of an `.npz` or a netCDF file, read a few rows at a time."""

import struct
import threading
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array, row_labels
from ridgemc.common.decoding import decoded
from ridgemc.common.disk import require_arrays
from ridgemc.errors import InputError, require_extra
from ridgemc.inputs.columns import LABELLED_ROWS
from ridgemc.inputs.labelled import array_header

_NETCDF = threading.Lock()  # its library crashes under threads, and xarray locks only the reads


def _chosen(name: str, names: Collection[str], path: Path) -> str:
    if not names:
        raise InputError("it has no arrays outside groups, and groups are not read")
    if not name and len(names) != 1:
        raise InputError(f"it has the arrays {', '.join(names)}; name one, as in {path.name}:NAME")
    require_arrays([name := name or next(iter(names))], names)
    return name


def npz_member(path: Path, name: str) -> Array:
    """Mapped into memory, unless it is compressed."""
    with zipfile.ZipFile(path) as archive:
        members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
        member = members[_chosen(name, members, path)]
        with archive.open(member) as file:
            if member.compress_type or np.lib.format.read_magic(file) != (1, 0):
                file.seek(0)
                return np.lib.format.read_array(file, allow_pickle=False)
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
            start = file.tell()
    if dtype.hasobject:
        raise InputError("pickles are never loaded; save plain numbers")
    with path.open("rb") as raw:  # the lengths of the name and extras that end a zip's local header
        raw.seek(member.header_offset + 26)
        start += member.header_offset + 30 + sum(struct.unpack("<HH", raw.read(4)))
    return np.memmap(path, dtype, "r", start, shape, "F" if is_fortran else "C")


class NetcdfVariable:
    def __init__(self, path: Path, name: str, dim: int | None) -> None:
        require_extra("netcdf", "netCDF4")
        import xarray as xr

        self._path = path
        with self._opened() as dataset:
            self._name = _chosen(name, list(dataset.data_vars), path)
            variable = dataset[self._name]
            self.shape, self.dtype = variable.shape, variable.dtype
            labels = (
                row_labels(xr.decode_cf(variable[:LABELLED_ROWS].to_dataset())[self._name])
                if self.shape
                else []
            )
            self.header = replace(array_header(variable, dim or 0), index=tuple(labels))

    def __getitem__(self, rows: Any) -> Array:
        from netCDF4 import default_fillvals

        with self._opened() as dataset:
            part = dataset[self._name][rows].load()
        if self.dtype.itemsize > 1:  # what was never written has this value, and bytes have none
            part.attrs.setdefault("_FillValue", default_fillvals.get(self.dtype.str[1:]))
        part.encoding = {}
        return decoded(part)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import xarray as xr

        raw: dict[str, Any] = {
            "decode_times": False,
            "decode_timedelta": False,
            "mask_and_scale": False,
        }
        with _NETCDF, xr.open_dataset(self._path, engine="netcdf4", **raw) as dataset:
            yield dataset
