"""What a report reads of an xarray Dataset. Importing xarray would be a third of a short run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ridgemc.common.arrays import Array


class Variable(NamedTuple):
    dims: tuple[str, ...]
    values: Array
    attrs: Mapping[str, Any] = {}

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.dims, self.values.shape, strict=True))


@dataclass
class Labelled:
    data_vars: dict[str, Variable]
    coords: dict[str, Variable]
    attrs: dict[str, Any]
    variables: dict[str, Variable] = field(init=False)
    sizes: dict[str, int] = field(init=False)

    def __post_init__(self) -> None:
        self.variables = self.data_vars | self.coords
        self.sizes = {dim: n for each in self.variables.values() for dim, n in each.sizes.items()}

    def __contains__(self, name: str) -> bool:
        return name in self.variables

    def __getitem__(self, name: str) -> Variable:
        return self.variables[name]
