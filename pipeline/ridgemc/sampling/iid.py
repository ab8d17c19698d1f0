"""The `iid` sampler: plain random numbers."""

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.sampling.normals import standard_normals
from ridgemc.sampling.sources import Source


class Independent(Source):
    is_independent = True

    def uniforms(self, columns: int) -> Array:
        return self._generator().random((self.count, columns))

    def normals(self, columns: int) -> Array:
        return standard_normals(self._generator(), self.count, columns)

    def gammas(self, shape: float) -> Array:
        return self._generator().standard_gamma(shape, self.count)

    def branch(self, number: int, rows: Array) -> Source:
        return type(self)(self._stream.child(0, number), self._start, int(rows.sum()))

    def independent(self, count: int | None = None) -> Source:
        return Independent(self._next_stream(), self._start, self.count if count is None else count)

    def _generator(self) -> np.random.Generator:
        return self._next_stream().child(self._start).generator()
