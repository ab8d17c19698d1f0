"""Sample integral networks to finite width, and study how their error falls."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from ridgemc.analysis.figures import plot as plot
    from ridgemc.analysis.figures import plot_local_rates as plot_local_rates
    from ridgemc.analysis.slopes import local_rates as local_rates
    from ridgemc.analysis.slopes import rates as rates
    from ridgemc.analysis.smoothing import smooth as smooth
    from ridgemc.analysis.spectrum import plot_spectrum as plot_spectrum
    from ridgemc.analysis.spread import summarize as summarize
    from ridgemc.analysis.sweeps import plot_against as plot_against
    from ridgemc.analysis.sweeps import plot_distribution as plot_distribution
    from ridgemc.analysis.target import width_needed as width_needed
    from ridgemc.errors import InputError as InputError
    from ridgemc.errors import RunError as RunError
    from ridgemc.measures.atoms import Atoms as Atoms
    from ridgemc.measures.base import Measure as Measure
    from ridgemc.measures.density import BaseLaw as BaseLaw
    from ridgemc.measures.density import Density as Density
    from ridgemc.measures.gaussian import Gaussian as Gaussian
    from ridgemc.measures.scikit import from_sklearn as from_sklearn
    from ridgemc.measures.sequence import sample as sample
    from ridgemc.networks.activations import Activation as Activation
    from ridgemc.networks.network import Network as Network
    from ridgemc.store.reading import open as open
    from ridgemc.study.certify import certify as certify
    from ridgemc.study.export import export as export
    from ridgemc.study.narrow import narrow as narrow
    from ridgemc.study.plan import plan as plan
    from ridgemc.study.represent import represent as represent
    from ridgemc.study.run import run as run
    from ridgemc.targets.transform import ridgelet_transform as ridgelet_transform
    from ridgemc.workflow.registration import register as register
    from ridgemc.workflow.workflow import Workflow as Workflow

# Each name loads on first use, so that the command line starts without Numba, Dask or xarray.
_HOMES = {
    "InputError": "errors",
    "RunError": "errors",
    "Activation": "networks.activations",
    "Network": "networks.network",
    "Measure": "measures.base",
    "Gaussian": "measures.gaussian",
    "Atoms": "measures.atoms",
    "BaseLaw": "measures.density",
    "Density": "measures.density",
    "from_sklearn": "measures.scikit",
    "sample": "measures.sequence",
    "ridgelet_transform": "targets.transform",
    "represent": "study.represent",
    "certify": "study.certify",
    "narrow": "study.narrow",
    "Workflow": "workflow.workflow",
    "plan": "study.plan",
    "run": "study.run",
    "register": "workflow.registration",
    "export": "study.export",
    "open": "store.reading",
    "plot": "analysis.figures",
    "plot_local_rates": "analysis.figures",
    "plot_against": "analysis.sweeps",
    "plot_distribution": "analysis.sweeps",
    "plot_spectrum": "analysis.spectrum",
    "local_rates": "analysis.slopes",
    "rates": "analysis.slopes",
    "smooth": "analysis.smoothing",
    "summarize": "analysis.spread",
    "width_needed": "analysis.target",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ridgemc' has no attribute {name!r}")
    return getattr(import_module(f"ridgemc.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
