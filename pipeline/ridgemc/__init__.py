"""Sample integral networks to finite width, and study how their error falls."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from ridgemc.errors import InputError as InputError
    from ridgemc.errors import RunError as RunError

# Each name loads on first use, so that the command line starts without Numba, Dask or xarray.
_HOMES = {
    "InputError": "errors",
    "RunError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ridgemc' has no attribute {name!r}")
    return getattr(import_module(f"ridgemc.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
