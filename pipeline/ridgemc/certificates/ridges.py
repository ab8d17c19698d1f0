"""A finite network within an error: the one certified, less any in the reference."""

import math
from typing import Self

import numpy as np

from ridgemc.certificates.enclosure import Enclosure
from ridgemc.certificates.parts import EPS, Part
from ridgemc.common.arrays import Array
from ridgemc.networks import expansion
from ridgemc.networks.activations import ACTIVATIONS
from ridgemc.networks.kernels.taylor import derivative_size, largest_values
from ridgemc.networks.neurons import Neurons

_BLOCK = 512  # dropped coefficients that are bounded together
_SAFE = 1 + 1e-6


class RidgePart(Part):
    def __init__(self, neurons: Neurons, name: str, margin: float) -> None:
        self.neurons, self.name, self.margin, self.terms = neurons, name, margin, len(neurons.c)
        self._sizes = sizes = np.linalg.norm(neurons.v, axis=1)
        # ReLU is a line, whose terms cancel, and |u| / 2.
        self._slope = 0.5 if name == "relu" else ACTIVATIONS[name].lipschitz
        self.importance = self._slope * np.sqrt(sizes.sum() * (sizes @ neurons.a**2))
        self.height = float(sizes @ self.heights) * _SAFE
        self.highest_order = 2 if name == "relu" else Part.highest_order

    def on_axes(self, kept: Array) -> Self:
        a, c, v = self.neurons
        dropped = np.setdiff1d(np.arange(a.shape[1]), kept)
        dropped = dropped[np.argsort(-self.importance[dropped], kind="stable")]
        change = 0.0
        for top in range(0, len(dropped), _BLOCK):
            change += self._change(a[:, dropped[top : top + _BLOCK]], change / 50)
        part = type(self)(Neurons(a[:, kept], c, v), self.name, self.margin + change * _SAFE)
        part.swing = min(self._change(part.neurons.a, 0), 2 * self._sizes @ part.heights) * _SAFE
        return part

    @property
    def heights(self) -> Array:
        """At least each neuron's largest value."""
        return largest_values(self.name, abs(self.neurons.c) + abs(self.neurons.a).sum(axis=1))

    def enclose(self, enclosure: Enclosure) -> None:
        neurons, cells = self.neurons, enclosure.cells
        if self.name != "relu":
            coefficients, rest, shares = expansion.smooth(
                neurons, self.name, enclosure.basis, cells
            )
            enclosure.coefficients += coefficients
            enclosure.add_rest(rest, shares)
            return
        signs = np.sign(neurons.v[:, 0]) if neurons.v.shape[1] == 1 else np.ones(self.terms)
        for sign in (each for each in (1, -1) if each in signs):
            tangent, slack = expansion.relu(neurons.take(signs == sign), cells)
            enclosure.coefficients[: len(tangent)] += tangent
            enclosure.add_slack(sign, slack)

    def _change(self, a: Array, negligible: float) -> float:
        """A bound on how much the sum changes when the coefficients of these columns do.

        Σ ‖v_j‖ |a_j · u| ≤ √(Σ ‖v_j‖ · uᵀ G u), with G = Σ ‖v_j‖ a_j a_jᵀ. Where neurons point in
        many directions, G is nearly diagonal, and that is far less than each neuron's worst.
        """
        total = self._sizes @ abs(a).sum(axis=1)
        if total > negligible:
            gram = (a.T * self._sizes) @ a
            lengths = np.sqrt(gram.diagonal()) + 1e-150
            stretch = np.linalg.eigvalsh(gram / np.outer(lengths, lengths))[-1]
            total = min(total, math.sqrt(self._sizes.sum() * stretch * (lengths @ lengths)))
        line = np.linalg.norm(a.T @ self.neurons.v, axis=1).sum() / 2 if self.name == "relu" else 0
        return float(self._slope * total + line)


def in_fewer_outputs(
    parts: list[RidgePart], constant: Array, spare: float
) -> tuple[list[RidgePart], Array, float]:
    """On the outputs' principal axes, and a bound on what is lost, which is within `spare`."""
    rows = np.vstack([constant, *(part.neurons.v * part.heights[:, None] for part in parts)])
    axes = np.linalg.svd(rows, full_matrices=False).Vh.T
    losses = np.sqrt(np.cumsum((rows @ axes[:, ::-1]) ** 2, axis=1)).sum(axis=0)
    axes = axes[:, : max(1, (losses > spare).sum())]
    lost = np.linalg.norm(rows - rows @ axes @ axes.T, axis=1).sum()
    lost += 4 * EPS * len(axes) * np.linalg.norm(rows, axis=1).sum()
    turned = [RidgePart(p.neurons._replace(v=p.neurons.v @ axes), p.name, p.margin) for p in parts]
    return turned, constant @ axes, float(lost)


def rounding(neurons: Neurons, name: str, reach: Array, steps: int) -> float:
    """Of the sums, and of each argument, which adds up `steps` products of total size `reach`."""
    sizes = np.linalg.norm(neurons.v, axis=1)
    arguments = ACTIVATIONS[name].lipschitz * (reach + 2 * (name == "cos"))
    terms = 2 * largest_values(name, reach)
    if name != "relu":  # on a cell where |δ| ≤ 1; on a larger one, Lagrange's bound dwarfs rounding
        terms += sum(derivative_size(name, n) / math.factorial(n) for n in range(1, 9))
    additions = min(len(sizes), expansion.LONGEST_RUN) + len(sizes) / 16 + 100
    underflow = 1e-140 * (1 + sizes) @ (1 + reach)  # of whatever is squared
    return float(EPS * sizes @ (additions * terms + (steps + 8) * arguments) + underflow)
