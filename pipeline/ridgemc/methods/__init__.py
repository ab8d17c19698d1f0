"""How a trial becomes networks: one method to a file."""

from ridgemc.methods.base import Method, Networks
from ridgemc.methods.greedy import Greedy
from ridgemc.methods.polish import Polish
from ridgemc.methods.refit import Refit
from ridgemc.methods.sample import Sample

__all__ = ["METHODS", "Method", "Networks"]

METHODS: dict[str, type[Method]] = {
    "sample": Sample,
    "refit": Refit,
    "greedy": Greedy,
    "polish": Polish,
}
