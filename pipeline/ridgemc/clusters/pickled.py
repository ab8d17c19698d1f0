"""A task's result, pickled before any other task can touch it.

Dask pickles a value for another worker on a thread of its own, while tasks that use the value fill
its caches. If that fails, the cluster waits for ever.
"""

import pickle
from collections.abc import Sequence
from typing import Any

import cloudpickle
import numpy as np

from ridgemc.common.arrays import Array


class Pickled:
    """The pickle shares the memory of the value's arrays, which tasks never change."""

    def __init__(self, pickled: bytes, buffers: Sequence[Array]) -> None:
        self._parts = pickled, buffers
        self.value = pickle.loads(pickled, buffers=buffers)

    @classmethod
    def of(cls, value: object) -> "Pickled":
        buffers: list[pickle.PickleBuffer] = []
        pickled = cloudpickle.dumps(value, 5, buffers.append)
        return cls(pickled, [np.frombuffer(each.raw(), np.uint8) for each in buffers])

    def __reduce__(self) -> tuple[Any, ...]:
        return Pickled, self._parts

    def __sizeof__(self) -> int:
        """By which Dask places tasks, and spills results to disk."""
        pickled, buffers = self._parts
        return len(pickled) + sum(buffer.nbytes for buffer in buffers)


def opened(dependency: Any) -> Any:
    return dependency.value if isinstance(dependency, Pickled) else dependency
