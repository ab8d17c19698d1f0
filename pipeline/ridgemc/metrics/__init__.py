"""What is measured of a network: one metric to a file."""

from ridgemc.metrics.base import FollowUp, Metric, Work
from ridgemc.metrics.certificate import Certificate
from ridgemc.metrics.lipschitz import LipschitzBound
from ridgemc.metrics.norms import Norms
from ridgemc.metrics.representation import RepresentationError
from ridgemc.metrics.search import Search
from ridgemc.metrics.signs import SignBound

__all__ = ["METRICS", "FollowUp", "Metric", "Work"]

METRICS: dict[str, type[Metric]] = {
    "norms": Norms,
    "representation": RepresentationError,
    "bound": LipschitzBound,
    "random_signs": SignBound,
    "search_sup": Search,
    "certify": Certificate,
}
