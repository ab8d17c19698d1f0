"""The bare weights of some neurons."""

from typing import NamedTuple

from ridgemc.common.arrays import Array


class Neurons(NamedTuple):
    """Directions `a` (n, d), biases `c` (n) and real or complex outer weights `v` (n, m)."""

    a: Array
    c: Array
    v: Array

    def take(self, rows: slice | Array) -> "Neurons":
        return Neurons(self.a[rows], self.c[rows], self.v[rows])
