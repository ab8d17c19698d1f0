"""`method = "refit"`: a trial's first N neurons, with outer weights fitted to f."""

from collections.abc import Mapping

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.methods.fitting import Fitting, Pool
from ridgemc.optimize.triangular import TILE


class Refit(Fitting):
    def pool_size(self, width: int) -> int:
        return -(-width // TILE) * TILE

    def choose(
        self, pool: Pool, count: int, kept: Mapping[str, Array]
    ) -> tuple[Pool, Array, Mapping[str, Array]]:
        return pool, np.arange(len(pool.own)), {}
