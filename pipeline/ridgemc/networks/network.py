"""A finite two-layer network."""

import math
from collections.abc import Callable
from functools import cached_property, reduce
from operator import add
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ridgemc.common import outputs
from ridgemc.common.arrays import Array, finite_array, float_array
from ridgemc.errors import InputError, RunError, located, require_extra
from ridgemc.networks import files, interpolation
from ridgemc.networks.activations import ACTIVATIONS, ActivationLike, as_activation, usual_name
from ridgemc.networks.cores import core_count, on_all_cores, slices
from ridgemc.networks.evaluator import NOT_FINITE, Evaluator
from ridgemc.networks.interpolation import Interpolant
from ridgemc.networks.layer import Layer
from ridgemc.networks.plain_calls import PlainCall
from ridgemc.networks.tiles import FEWEST_INPUTS

_THREADED_WORK = 2**20  # multiplications that repay waking a thread
_FEW_ROWS = (256, 96)  # for each core, or in a plain call; with fewer, reading weights is the work
_BLOCK_ELEMENTS = 2**16  # inputs and outputs of one block, which stay in cache together


class Network:
    """f(x) = Σ v_j β(a_j · x + c_j) + bias.

    `a` is (n, d), `c` is (n), and `v` is (n) or (n, m), real or complex. The activation is a
    name, an `Activation` or a NumPy function. The quadrature weights define norms, not values.
    """

    def __init__(
        self,
        a: ArrayLike,
        c: ArrayLike,
        v: ArrayLike,
        activation: ActivationLike,
        *,
        bias: ArrayLike | None = None,
        input_weights: ArrayLike | None = None,
        output_weights: ArrayLike | None = None,
    ) -> None:
        self.activation = as_activation(activation)
        self.layer = Layer.checked(a, c, v, bias, input_weights, output_weights)

    @property
    def a(self) -> Array:
        return self.layer.a

    @property
    def c(self) -> Array:
        return self.layer.c

    @property
    def v(self) -> Array:
        return self.layer.v

    @property
    def bias(self) -> Array | None:
        return self.layer.bias

    @property
    def width(self) -> int:
        return len(self.a)

    def __repr__(self) -> str:
        sizes = f"{self.a.shape[1]} → {self.width} → {math.prod(self.v.shape[1:])}"
        return f"<Network {sizes}, {self.activation.name}, {self.v.dtype}>"

    def __call__(self, x: ArrayLike) -> Array:
        """The values at inputs x (..., d), computed on all cores: (...) or (..., m)."""
        if type(x) is np.ndarray and x.size <= self._small_size:
            values = self._plain.values(x)
            if values is not None:
                return values
        return self._in_blocks(x)

    def __getstate__(self) -> dict[str, Any]:
        return {"activation": self.activation, "layer": self.layer}

    @cached_property
    def _plain(self) -> PlainCall:
        return PlainCall(self.layer, self.activation)

    @cached_property
    def _small_size(self) -> int:
        """The most numbers in the x of a plain call that is too small for threads."""
        rows = 2 * _THREADED_WORK // self._work_per_row
        rows = rows if rows >= FEWEST_INPUTS and self._plain.suits(rows) else FEWEST_INPUTS - 1
        return int(rows * self.a.shape[1]) if self._plain.is_possible else -1

    def _in_blocks(self, x: ArrayLike) -> Array:
        rows, shape = self._rows(x)
        neurons, plain = self.layer.neurons, self._plain
        dtype = self._result_type(rows, self.v, self.v if self.bias is None else self.bias)
        values = np.empty((len(rows), neurons.v.shape[1]), dtype)
        interpolant = self._interpolant(rows, np.finfo(dtype).bits)
        is_plain = not interpolant and rows.dtype == self.a.dtype and plain.suits(len(rows))
        blocks, runs = self._blocks(len(rows), is_plain), [neurons]
        # Few rows share out the neurons instead. With the very fewest, BLAS has the cores.
        if FEWEST_INPUTS <= len(rows) < min(_FEW_ROWS[is_plain] * core_count(), self.width // 4):
            runs = [neurons.take(run) for run in slices(self.width, self._parts(len(rows)))]
            blocks, is_plain = [slice(None)], False

        def evaluate(block: slice) -> None:
            if is_plain and plain.fill(rows[block], values[block]):
                return
            evaluator = Evaluator(rows[block], self.activation, np.finfo(dtype).dtype)
            parts = (
                [*interpolant.at(rows[block])]
                if interpolant
                else on_all_cores(evaluator.values, runs)
            )
            parts += [] if self.bias is None else [self.bias]
            try:
                with np.errstate(all="ignore", over="raise"):
                    values[block] = reduce(add, parts)
            except FloatingPointError:
                raise RunError(NOT_FINITE) from None

        _on_blocks(evaluate, blocks, x)
        return values.reshape(shape + self.v.shape[1:])

    def features(self, x: ArrayLike) -> Array:
        """β(a_j · x + c_j) at inputs x (..., d), with the neurons along the last axis."""
        rows, shape = self._rows(x)
        dtype = self._result_type(rows)
        features = np.empty((self.width, len(rows)), dtype)

        def evaluate(block: slice) -> None:
            evaluator = Evaluator(rows[block], self.activation, np.finfo(dtype).dtype)
            for start in range(0, self.width, 384):
                run = slice(start, start + 384)
                features[run, block] = evaluator.features(self.a[run], self.c[run])

        _on_blocks(evaluate, self._blocks(len(rows)), x)
        return features.T.reshape(*shape, self.width)

    def save(self, path: str | PathLike[str]) -> None:
        """Write an `.npz`, a `.safetensors` laid out as PyTorch's `Linear`, or an `.onnx` file."""
        outputs.check([(Path(path), files.SUFFIXES)])
        files.write(Path(path), self.layer, self.activation)

    def to_torch(self) -> Any:
        """An `nn.Sequential` of a `Linear`, the activation and a `Linear`, with copied weights."""
        files.check_portable(self.activation, self.layer.dtype.kind == "c")
        require_extra("gpu", "torch")
        from ridgemc.networks.torch_layers import module

        return module(self.layer, self.activation.name)

    @classmethod
    def load(cls, path: str | PathLike[str], activation: ActivationLike | None = None) -> "Network":
        """Read a network file. Pass `activation` if the file names none, or one of your own."""
        layer, saved = files.read(Path(path))
        with located(path):
            chosen = activation or saved
            if chosen is None:
                raise InputError("the file names no activation; pass one to Network.load")
            if not activation and usual_name(str(saved)) not in ACTIVATIONS:
                raise InputError(f"unknown activation {saved!r}; pass yours to Network.load")
            files.check_activation(saved, as_activation(chosen))
        return cls.of(layer, chosen)

    @classmethod
    def of(cls, layer: Layer, activation: ActivationLike) -> "Network":
        return cls(activation=activation, **layer._asdict())

    def _interpolant(self, rows: Array, bits: int) -> Interpolant | None:
        count = len(rows) * bits // 64 // core_count()  # its nodes get one core, in float64
        if not interpolation.may_suit(count, self.width, rows.shape[1], self.activation):
            return None
        box, some = np.array([[x.min(), x.max()] for x in rows.T], float).T, rows[:: len(rows) // 8]
        return Interpolant.of(self.layer.neurons, [self.width], self.activation, box, some, count)

    def _rows(self, x: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        inputs, dim = float_array(x, "x"), self.a.shape[1]
        if inputs.shape[-1:] != (dim,):
            raise InputError(
                f"x has shape {inputs.shape}, but its last axis must have {dim} values"
            )
        return inputs.reshape(-1, dim), inputs.shape[:-1]

    def _result_type(self, *arrays: Array) -> np.dtype[Any]:
        activation = np.complex64 if self.activation.is_complex else np.float32
        return np.result_type(self.a, self.c, activation, *arrays)

    @property
    def _numbers_per_row(self) -> int:
        return int(self.a.shape[1] + math.prod(self.v.shape[1:]))

    @cached_property
    def _work_per_row(self) -> int:
        """Laying an input out costs what some neurons do, and activating one many products."""
        per_neuron = self._numbers_per_row + (2 if self.activation.built_in == "relu" else 24)
        return (self.width + 32) * per_neuron * self.a.itemsize // 8

    def _parts(self, count: int, is_plain: bool = False) -> int:
        work = (count + 8) * self._work_per_row  # reading a neuron costs what several inputs do
        return max(1, min(core_count(), work // (_THREADED_WORK * (1 if is_plain else 4))))

    def _blocks(self, count: int, is_plain: bool = False) -> list[slice]:
        parts = self._parts(count, is_plain)
        largest = max(2048, _BLOCK_ELEMENTS // self._numbers_per_row)
        return slices(count, parts * math.ceil(max(count, 1) / largest / parts))


def _on_blocks(evaluate: Callable[[slice], None], blocks: list[slice], x: ArrayLike) -> None:
    try:
        on_all_cores(evaluate, blocks)
    except RunError:
        finite_array(x, "x")  # a likely cause, which would cost a pass to rule out beforehand
        raise
