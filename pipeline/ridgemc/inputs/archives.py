"""One array of an `.npz` or a netCDF file, read a few rows at a time."""

import struct
import threading
import zipfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array, row_labels
from ridgemc.common.decoding import unpacked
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

        with _NETCDF, xr.open_dataset(path, engine="netcdf4", decode_timedelta=False) as dataset:
            self._path, self._name = path, _chosen(name, list(map(str, dataset.data_vars)), path)
            variable = dataset[self._name]
            self.shape, self.dtype = variable.shape, variable.dtype
            labels = row_labels(variable[:LABELLED_ROWS]) if self.shape else []
            self.header = replace(array_header(variable, dim or 0), index=tuple(labels))

    def __getitem__(self, rows: Any) -> Array:
        """Without xarray, which takes longer to open a file than to read a block."""
        from netCDF4 import Dataset, default_fillvals

        with _NETCDF, Dataset(self._path) as dataset:
            variable = dataset[self._name]
            variable.set_auto_maskandscale(False)
            stored, attributes = np.asarray(variable[rows]), vars(variable)
        # What was never written has this value, and bytes have none.
        unwritten = default_fillvals.get(stored.dtype.str[1:]) if stored.itemsize > 1 else None
        return unpacked(stored, {"_FillValue": unwritten} | attributes)
