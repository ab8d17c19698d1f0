"""A finite network as a measure: one atom for each neuron. Its integral is the network itself."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from ridgemc.common.arrays import Array, real_columns
from ridgemc.common.folder import Folder
from ridgemc.common.spec import AnyCase, PathText
from ridgemc.errors import InputError, located
from ridgemc.measures.base import Measure, MeasureSpec, Reference
from ridgemc.measures.discrete import Discrete
from ridgemc.measures.terms import Ridges, Term
from ridgemc.networks import checkpoints, files
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.gradients import gradient
from ridgemc.networks.layer import Layer
from ridgemc.networks.network import Network
from ridgemc.networks.neurons import Neurons, on_unit_box


class AtomsSpec(MeasureSpec):
    path: PathText
    a: str | None = None
    c: checkpoints.BiasKey = None
    v: str | None = None
    bias: checkpoints.BiasKey = None
    layout: Annotated[files.Layout, AnyCase] | None = None

    def arrangement(self, folder: Folder) -> tuple[files.Arrangement, str]:
        """The key of each array that is read, whether it was named or found; and their type."""
        with checkpoints.opened(folder.locate(self.path)) as file:
            found = files.arrangement(file, self._given)
            return found, file.type_of(found.keys["a"])

    def infers_bias(self, folder: Folder) -> bool:
        """Whether the bias is read only because it lies beside `v`."""
        return self.bias is None and self.arrangement(folder)[0].keys.get("bias", "bias") != "bias"

    def build(self, folder: Folder) -> Measure:
        with checkpoints.opened(path := folder.read(self.path)) as file:
            found = files.arrangement(file, self._given)
            atoms = Atoms(**files.layer_in(file, found)._asdict())
        shards = checkpoints.shards_of(path)
        used = {shards.get(key) for key in found.keys.values()}
        for name in sorted({*shards.values()}):
            shard = str(Path(self.path).with_name(name))
            folder.protect(shard)
            if name in used:
                folder.read(shard)
        atoms.origin, atoms.has_inner_bias = (str(path), file.activation), "c" in found.keys
        return atoms

    @property
    def _given(self) -> dict[str, Any]:
        return self.model_dump(exclude={"kind", "path"}, exclude_none=True)


class Atoms(Discrete):
    """Takes the arrays of a `Network`. Equal atoms are merged, and those of weight 0 dropped."""

    origin: tuple[str, str | None] = ("atoms", None)  # a file, and the activation that it names

    def __init__(self, a: ArrayLike, c: ArrayLike, v: ArrayLike, **optional: ArrayLike) -> None:
        layer = Layer.checked(a, c, v, **optional)
        self.inputs, self.outputs = layer.inputs, layer.outputs
        self.scalar, self.bias = layer.v.ndim == 1, layer.bias
        self._hold(merged(layer.neurons))

    def check(self, activation: Activation) -> None:
        path, saved = self.origin
        with located(path):
            files.check_activation(saved, activation)

    def atoms(self, indices: Array) -> Neurons:
        return self.neurons.take(indices)

    def features(self, evaluator: Evaluator) -> Array:
        return evaluator.features(self.neurons.a, self.neurons.c)

    def weigh(self, features: Array, factors: Array) -> Array:
        return np.array([self._weighed(features, row) for row in factors])

    def reference(self, x: Array, activation: Activation) -> Reference:
        return Reference(Evaluator(x, activation).values(self.neurons))

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        return gradient(self.neurons, activation, x, covectors)

    def spectrum(self) -> Neurons:
        a, c, v = self.neurons
        return Neurons(*on_unit_box(a, c, self.box), v)

    def for_qmc(self) -> Measure:
        """Order atoms along a k-d tree, so that a stratum of draws holds similar neurons."""
        from scipy.spatial import KDTree

        a, c, w = self.neurons
        places = np.column_stack(on_unit_box(a, c, self.box))
        signs = real_columns(w * self.gains[:, None]) / (self.total_variation or 1)
        points = np.hstack([signs, places / (np.ptp(places, axis=0).max() or 1)])
        order = KDTree(points, leafsize=1, balanced_tree=False).indices
        ordered = self.replaced()
        ordered._hold(self.neurons.take(order))
        return ordered

    def terms_under(self, activation: Activation, radius: float) -> Iterator[Term]:
        yield Ridges(*self.neurons, activation.name)

    def _arguments(self) -> dict[str, object]:
        return self.neurons._asdict()

    def _hold(self, neurons: Neurons) -> None:
        self.neurons = neurons
        sizes = self.inputs.dual.squared_norms(neurons.a) + neurons.c**2
        self._set_masses(self.outputs.norms(neurons.v), sizes)

    def _weighed(self, features: Array, factors: Array) -> Array:
        used = np.flatnonzero(factors)
        rows = used if 2 * len(used) < len(factors) else slice(None)  # gathering costs a pass
        weights = self.neurons.v[rows] * factors[rows, None]
        if features.dtype.kind == "c":
            return np.asarray(features[rows].T @ weights)
        # As real columns, or NumPy would make a complex copy of the whole table.
        return np.asarray((features[rows].T @ real_columns(weights)).view(weights.dtype))


class _OfNetwork(Atoms):
    """Its integral is the network, under whatever activation it is asked for."""

    activation: Activation

    def keeps_to(self, activation: Activation) -> bool:
        return activation.function is self.activation.function

    def reference(self, x: Array, activation: Activation) -> Reference:
        return super().reference(x, self.activation)

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        return super().reference_gradient(x, self.activation, covectors)

    def terms_under(self, activation: Activation, radius: float) -> Iterator[Term]:
        if not self.activation.is_boundable:
            raise InputError(f"nothing is known that would bound {self.activation.name}")
        return super().terms_under(self.activation, radius)


def of_network(network: Network) -> Atoms:
    measure = _OfNetwork(**network.layer._asdict())
    measure.activation = network.activation
    return measure


def merged(neurons: Neurons) -> Neurons:
    a, c, v = neurons
    places = np.column_stack([a, c]).astype(np.float64) + 0.0  # the sum turns −0 into 0
    keys = places.view(np.dtype((np.void, places.shape[1] * 8))).ravel()
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    weights = np.zeros(v.shape, np.result_type(v, np.float64))
    np.add.at(weights, firsts[groups], v)
    kept = np.flatnonzero(weights.any(axis=1))
    if not kept.size:  # the zero measure is one atom without weight
        return Neurons(
            np.zeros((1, a.shape[1])), np.zeros(1), np.zeros((1, v.shape[1]), weights.dtype)
        )
    return Neurons(places[kept, :-1], places[kept, -1], weights[kept])
