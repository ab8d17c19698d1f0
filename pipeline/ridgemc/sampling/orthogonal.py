"""The `orthogonal` sampler: normal directions in orthogonal groups (Yu et al., 2016)."""

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.sampling.iid import Independent


class Orthogonal(Independent):
    """Gram–Schmidt looks only at earlier rows, and the lengths stay, so each row keeps its law."""

    is_independent = False

    def normals(self, columns: int) -> Array:
        rows = super().normals(columns)
        whole = len(rows) // columns * columns
        for groups in (rows[:whole].reshape(-1, columns, columns), rows[None, whole:]):
            if groups.size and columns > 1:
                frames, triangles = np.linalg.qr(groups.swapaxes(1, 2))
                signs = np.sign(triangles.diagonal(axis1=1, axis2=2))
                lengths = signs * np.linalg.norm(groups, axis=2)
                groups[:] = frames.swapaxes(1, 2) * lengths[..., None]
        return rows
