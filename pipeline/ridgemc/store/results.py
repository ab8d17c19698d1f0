"""A study's results in memory, in the store's order. Curves are tiny, so all of them fit."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgemc.arrays import Array
from ridgemc.store.layout import CELL, LABEL, VARIABLES, Header

if TYPE_CHECKING:
    import xarray as xr

CaseIndex = tuple[int, ...]
Chunk = tuple[str, tuple[int, ...]]  # a variable, and a place in its grid of chunks


class Results:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.arrays = {name: VARIABLES[name].blank(header.shape(name)) for name in header.variables}
        self.unsaved: dict[Chunk, None] = {}  # in order of change

    def grown(self, header: Header) -> Results:
        larger = Results(header)
        for name, array in self.arrays.items():
            # Without the ellipsis, the text of a study with no sweep becomes an array in an array.
            region: tuple[Any, ...] = (*map(slice, array.shape), ...)
            larger.arrays[name][region] = array
        return larger

    def put(self, name: str, case: CaseIndex, values: Any, *indices: Array) -> None:
        """Set one case's values at every combination of `indices` along its own dimensions."""
        places = [*(np.array([index]) for index in case), *indices]
        lengths = self.header.chunks(name)
        touched = (set((place // n).tolist()) for place, n in zip(places, lengths, strict=True))
        self.unsaved.update(dict.fromkeys((name, chunk) for chunk in product(*touched)))
        self.arrays[name][np.ix_(*places)] = values

    def holds(self, name: str, case: CaseIndex) -> bool:
        """Whether none of one case's values is blank."""
        values = self.arrays[name][case]
        return values != "" if isinstance(values, str) else not np.isnan(values).any()

    def agrees(self, name: str, case: CaseIndex, values: Any) -> bool:
        """Whether one case has these values, as nearly as another processor would compute them."""
        stored = self.arrays[name][case]
        return bool(
            stored == values if isinstance(stored, str) else np.allclose(stored, values, atol=0)
        )

    def includes(self, case: CaseIndex) -> bool:
        return all(index < size for index, size in zip(case, self.header.case_shape, strict=True))

    def finished(self) -> Array:
        """Whether each (case…, trial, width) has all its values."""
        finished = np.ones(self.header.shape("sup_error"), bool)
        for name, array in self.arrays.items():
            if VARIABLES[name].dims == CELL:
                finished &= ~np.isnan(array) | ~self.header.has(name)[..., None, None]
        if "worst_input" in self.arrays:
            needed = self.arrays["input_dim"] * self.header.has("worst_input")
            present = np.isfinite(self.arrays["worst_input"]).sum(axis=-1)
            finished &= ~(present < needed[..., None, None])
        return finished

    def described(self) -> Array:
        """Whether each case has all the values that belong to it as a whole."""
        described = np.array(self.arrays["law"] != "")
        for name, array in self.arrays.items():
            if not VARIABLES[name].dims and array.dtype == float:
                described &= ~np.isnan(array) | ~self.header.has(name)
        return described

    def to_dataset(self) -> xr.Dataset:
        import xarray as xr

        header = self.header
        variables = {
            name: (header.dims(name), array, {"long_name": VARIABLES[name].meaning})
            for name, array in self.arrays.items()
        }
        coordinates = header.coordinates()
        order = {dim: np.argsort(values) for dim, values in coordinates.items()}
        return xr.Dataset(variables, coordinates, header.attributes()).set_coords(LABEL).isel(order)
