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


def on_unit_box(a: Array, c: Array, box: Array | None) -> tuple[Array, Array]:
    """The same neurons, once a box (2, d) of inputs is mapped onto [−1, 1]^d."""
    return (a, c) if box is None else (a * (box[1] - box[0]) / 2, c + a @ box.mean(axis=0))
