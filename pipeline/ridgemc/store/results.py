"""A study's results in memory, in the store's order. Curves are tiny, so all of them fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgemc.common import labelled
from ridgemc.common.arrays import Array
from ridgemc.common.labelled import Labelled
from ridgemc.common.labels import LABEL
from ridgemc.store.header import Header
from ridgemc.store.variables import CASE_VARIABLES, CELL

if TYPE_CHECKING:
    import xarray as xr

CaseIndex = tuple[int, ...]
Chunk = tuple[str, tuple[int, ...]]  # a variable, and a place in its grid of chunks


class Results:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.arrays = {
            name: each.blank(header.shape(name)) for name, each in header.variables.items()
        }
        self.unsaved: set[Chunk] = set()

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
        self.unsaved.update((name, chunk) for chunk in product(*touched))
        self.arrays[name][np.ix_(*places)] = values

    def update(self, name: str, case: CaseIndex, values: Any) -> None:
        """Set all of a case's values, unless they differ only as another processor's would."""
        stored = self.arrays[name][case]
        if not (
            stored == values if isinstance(stored, str) else np.allclose(stored, values, atol=0)
        ):
            self.put(name, case, values, *map(np.arange, np.shape(stored)))

    def of_case(self, case: CaseIndex) -> dict[str, Array]:
        return {name: each[case] for name, each in self.arrays.items() if self.includes(case)}

    def includes(self, case: CaseIndex) -> bool:
        return all(index < size for index, size in zip(case, self.header.case_shape, strict=True))

    def finished(self) -> Array:
        """Whether each (case…, trial, width) has all its values."""
        header = self.header
        finished = np.ones((*header.case_shape, header.trials, len(header.widths)), bool)
        for name, variable in header.variables.items():
            if variable.dims[:2] == CELL:
                blank = np.isnan(self.arrays[name])
                if "coordinate" in variable.dims:  # a case fills as many as it has dimensions
                    blank = (~blank).sum(axis=-1) < self.arrays["input_dim"][..., None, None]
                if limit := variable.attributes.get("trials"):  # only so many have it
                    blank &= ~(np.arange(header.trials) >= self.arrays[limit][..., None])[..., None]
                finished &= ~(blank & header.has(name)[..., None, None])
        return finished

    def described(self) -> Array:
        """Whether each case has all the values that belong to it as a whole."""
        described = np.array(self.arrays["law"] != "")
        for name, array in self.arrays.items():
            if not self.header.variables[name].dims and array.dtype == float:
                described &= ~np.isnan(array) | ~self.header.has(name)
        return described

    def missing(self) -> Array:
        """The (case…, trial, width) cells to compute. Any one yields what its case lacks."""
        missing = ~self.finished()
        lacks_own_values = ~(self.described() | missing.any(axis=(-2, -1)))
        missing[..., 0, np.argmin(self.header.widths)] |= lacks_own_values
        return missing

    def to_dataset(self) -> xr.Dataset:
        import xarray as xr

        found = self.labelled()
        return xr.Dataset(found.data_vars, found.coords, found.attrs)

    def labelled(self) -> Labelled:
        """With sorted coordinates."""
        header = self.header
        variables = {
            name: (header.dims(name), self.arrays[name], variable.attrs)
            for name, variable in header.variables.items()
        }
        for name in CASE_VARIABLES.keys() - variables.keys():  # the store is older than these
            variable = CASE_VARIABLES[name]
            variables[name] = tuple(header.swept), variable.blank(header.case_shape), variable.attrs
        coordinates = {name: (header.along(name), v) for name, v in header.coordinates().items()}
        order = {dim: np.argsort(v) for name, (dim, v) in coordinates.items() if name == dim}

        def in_order(
            dims: Sequence[str], values: Array, attrs: Mapping[str, Any]
        ) -> labelled.Variable:
            for axis, dim in enumerate(dims):
                values = values.take(order[dim], axis) if dim in order else values
            return labelled.Variable(tuple(dims), values, attrs)

        coords = {
            name: in_order([dim], np.asarray(v), {}) for name, (dim, v) in coordinates.items()
        }
        arrays = {name: in_order(*each) for name, each in variables.items()}
        return Labelled(arrays, coords | {LABEL: arrays.pop(LABEL)}, header.attributes())
