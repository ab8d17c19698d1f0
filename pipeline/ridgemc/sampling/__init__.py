"""Random streams, and the samplers that turn them into numbers for a measure, one to a file."""

from ridgemc.sampling.iid import Independent
from ridgemc.sampling.orthogonal import Orthogonal
from ridgemc.sampling.point_sets import PointSet
from ridgemc.sampling.sobol import Sobol
from ridgemc.sampling.sources import Source

__all__ = ["SAMPLERS", "Independent", "PointSet", "Source"]

SAMPLERS: dict[str, type[Source]] = {"iid": Independent, "sobol": Sobol, "orthogonal": Orthogonal}
