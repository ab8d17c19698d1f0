"""The checked arrays of a network, apart from any activation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ridgemc.common.arrays import Array, finite_array, weight_array
from ridgemc.errors import InputError, require_extra
from ridgemc.networks.neurons import Neurons
from ridgemc.networks.spaces import Space


class Layer(NamedTuple):
    """The field names are the keys of a network file."""

    a: Array
    c: Array
    v: Array
    bias: Array | None = None
    input_weights: Array | None = None
    output_weights: Array | None = None

    @classmethod
    def checked(
        cls,
        a: ArrayLike,
        c: ArrayLike,
        v: ArrayLike,
        bias: ArrayLike | None = None,
        input_weights: ArrayLike | None = None,
        output_weights: ArrayLike | None = None,
    ) -> "Layer":
        a, c, v = (
            weight_array(a, "a"),
            weight_array(c, "c"),
            weight_array(v, "v", allow_complex=True),
        )
        if a.ndim != 2 or not a.shape[1]:
            raise InputError(f"a has shape {a.shape}, but must be (neurons, dimension)")
        width, dim = a.shape
        if c.shape == (dim,) != (width,):
            raise InputError(f"c has shape {c.shape}, and a {a.shape}; transpose a, or correct c")
        _expect_shape(c, "c", (width,))
        if v.ndim not in (1, 2) or len(v) != width or v.shape[1:] == (0,):
            fix = "; transpose it" * (v.shape[1:] == (width,))
            raise InputError(
                f"v has shape {v.shape}, but must be ({width},) or ({width}, outputs){fix}"
            )
        outputs = v.shape[1] if v.ndim == 2 else 1
        if bias is not None:
            bias = np.atleast_1d(weight_array(bias, "bias", allow_complex=True))
            _expect_shape(bias, "bias", (outputs,))
            bias = bias.reshape(v.shape[1:])
        input_weights = quadrature(input_weights, "input_weights", dim)
        return cls(
            a, c, v, bias, input_weights, quadrature(output_weights, "output_weights", outputs)
        )

    @property
    def neurons(self) -> Neurons:
        return Neurons(self.a, self.c, self.v[:, None] if self.v.ndim == 1 else self.v)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*(each for each in self[:4] if each is not None))

    def rounded(self, precision: str) -> "Layer":
        """With weights that this type can hold. Those of short types stay in float32 arrays."""
        if precision == "bfloat16":
            require_extra("safetensors", "ml_dtypes")
        held = np.float64 if precision == "float64" else np.float32

        def round_off(array: Array) -> Array:
            if array.dtype.kind == "c":
                return round_off(array.real) + 1j * round_off(array.imag)
            with np.errstate(over="ignore"):
                short = array.astype(precision).astype(held)
            if not np.isfinite(short).all():
                raise InputError(
                    f"precision: a weight of {abs(array).max():.3g} overflows {precision}"
                )
            return short

        weights = zip(self._fields, self[:4], strict=False)
        return self._replace(**{key: round_off(each) for key, each in weights if each is not None})

    @property
    def inputs(self) -> Space:
        return Space(self.a.shape[1], self.input_weights)

    @property
    def outputs(self) -> Space:
        return Space(self.neurons.v.shape[1], self.output_weights)


def quadrature(weights: ArrayLike | None, name: str, size: int) -> Array | None:
    if weights is None:
        return None
    checked = np.atleast_1d(finite_array(weights, name)).astype(np.float64)
    _expect_shape(checked, name, (size,))
    if checked.min() <= 0:
        raise InputError(f"{name} must be positive, but holds {checked.min()}")
    return checked


def _expect_shape(array: Array, name: str, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but must be {shape}")
