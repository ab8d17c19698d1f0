"""A network's errors at places in one or two coordinates, ready to be drawn."""

from typing import NamedTuple

from ridgemc.common.arrays import Array


class ErrorMap(NamedTuple):
    places: list[Array]  # along each coordinate
    errors: Array  # over their product if they are a grid, or else one for each place
    names: list[str]
    worst: Array  # the place of the worst input
    remark: str
    is_grid: bool = True
