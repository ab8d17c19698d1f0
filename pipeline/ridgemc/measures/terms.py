"""The kinds of term that a reference must be a sum of, for a certificate to bound it.

Each has weights `v` (·, m), and is linear in them.
"""

from typing import NamedTuple, TypeAlias

from ridgemc.common.arrays import Array


class Ridges(NamedTuple):
    """Σ v_j β(a_j · x + c_j), for a built-in β."""

    a: Array
    c: Array
    v: Array
    activation: str


class Smoothed(NamedTuple):
    """v E β(mean + Z √(variance + ‖stds ∘ x‖²)), for a standard normal Z."""

    stds: Array
    mean: float
    variance: float
    v: Array
    activation: str


class Bells(NamedTuple):
    """Σ v_j exp(−‖(x − centres_j) / length‖² / 2)."""

    centres: Array
    length: Array  # one, or one for each coordinate
    v: Array


class Unknown(NamedTuple):
    """Something whose norm is at most that of v, such as the error of a quadrature."""

    v: Array


Term: TypeAlias = Ridges | Smoothed | Bells | Unknown
