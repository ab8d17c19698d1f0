"""Every activation, defined once.

A formula takes a namespace of elementary functions and a value. The same formula then runs on
SIMD lanes in the compiled kernels, on NumPy arrays and on PyTorch tensors.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from ridgemc import usercode
from ridgemc.arrays import Array
from ridgemc.errors import InputError, RunError, suggestion

# (functions, u) -> the real part of β(u), and for complex β the imaginary part too.
Formula: TypeAlias = Callable[[Any, Any], tuple[Any, ...]]


@dataclass(frozen=True)
class Activation:
    """A continuous function β of one real variable, applied to whole NumPy arrays.

    Without `lipschitz` no Lipschitz bound is stored; without `derivative`, no search is possible.
    """

    name: str
    function: Callable[[Array], Array]
    lipschitz: float = math.nan
    derivative: Callable[[Array], Array] | None = None
    formula: Formula | None = None  # set for the built-in ones, which are compiled
    periodic: bool = False

    def __call__(self, u: Array) -> Array:
        with np.errstate(all="ignore"):  # what is not finite is refused once it is summed
            values = np.asarray(usercode.call(f"the activation {self.name}", self.function, u))
        if values.shape != u.shape:
            raise RunError(
                f"the activation {self.name} must keep its argument's shape {u.shape}, "
                f"but returned {values.shape}"
            )
        return values

    def slope(self, u: Array) -> Array:
        if self.derivative is None:
            raise InputError(
                f"the activation {self.name} has no derivative; "
                "give one as ridgemc.Activation(..., derivative=...)"
            )
        with np.errstate(under="ignore"):
            return np.asarray(usercode.call(f"the derivative of {self.name}", self.derivative, u))

    @property
    def built_in(self) -> str | None:
        """The name, unless this is a user's function, which may merely share it."""
        return self.name if self.formula else None

    @cached_property
    def at_zero(self) -> complex:
        return complex(self(np.zeros((1, 1))).item())

    @cached_property
    def is_complex(self) -> bool:
        return np.iscomplexobj(self(np.zeros((1, 1))))

    def compiles(self, largest: float, dtype: np.dtype[Any]) -> bool:
        """Whether the kernels are accurate for arguments up to `largest` in size."""
        reach = 1 / (128 * float(np.finfo(dtype).eps)) if self.periodic else math.inf
        return self.formula is not None and largest < reach


ActivationLike: TypeAlias = str | Activation | Callable[[Array], Array]


def as_activation(activation: ActivationLike) -> Activation:
    if isinstance(activation, Activation):
        return activation
    if callable(activation):
        return Activation(getattr(activation, "__name__", "custom"), activation)
    name = str(activation).strip().lower()
    if name not in ACTIVATIONS:
        raise InputError(f"unknown activation {activation!r}; {suggestion(name, ACTIVATIONS)}")
    return ACTIVATIONS[name]


def _special(name: str, u: Array) -> Array:
    from scipy import special  # a fifth of a second that most studies never need

    return np.asarray(getattr(special, name)(u))


_NUMPY = SimpleNamespace(
    maximum=np.maximum,
    minimum=np.minimum,
    tanh=np.tanh,
    cos=np.cos,
    sin=np.sin,
    bell=lambda square: np.exp(square * -0.5),
    expit=partial(_special, "expit"),
    normal_tail=lambda t: _special("ndtr", -t),
)


def _on_arrays(formula: Formula, u: Array) -> Array:
    real, *imaginary = formula(_NUMPY, u)
    return np.asarray(real + 1j * imaginary[0] if imaginary else real)


def _relu(xp: Any, u: Any) -> tuple[Any, ...]:
    return (xp.maximum(u, 0),)


def _gaussian(xp: Any, u: Any) -> tuple[Any, ...]:
    return (xp.bell(u * u),)


def _tanh(xp: Any, u: Any) -> tuple[Any, ...]:
    return (xp.tanh(u),)


def _sigmoid(xp: Any, u: Any) -> tuple[Any, ...]:
    return (xp.expit(u),)


def _gelu(xp: Any, u: Any) -> tuple[Any, ...]:
    return (xp.maximum(u, 0) - abs(u) * xp.normal_tail(abs(u)),)


def _cos(xp: Any, u: Any) -> tuple[Any, ...]:
    return (xp.cos(u),)


def _he4(xp: Any, u: Any) -> tuple[Any, ...]:
    square = xp.minimum(u * u, 1e4)  # beyond this the bell is 0, and 0 · ∞ would be NaN
    return (((square - 6) * square + 3) * xp.bell(square),)


def _cexp(xp: Any, u: Any) -> tuple[Any, ...]:
    return xp.cos(u), xp.sin(u)


def _gelu_slope(u: Array) -> Array:
    return np.asarray(_special("ndtr", u) + u * np.exp(-u * u / 2) / math.sqrt(2 * math.pi))


def _he4_slope(u: Any) -> Any:
    return -u * ((u * u - 10) * u * u + 15) * np.exp(-u * u / 2)


def _built_in(
    formula: Formula, lipschitz: float, derivative: Callable[[Array], Array], periodic: bool = False
) -> tuple[str, Activation]:
    name = formula.__name__.lstrip("_")
    function = partial(_on_arrays, formula)
    return name, Activation(name, function, lipschitz, derivative, formula, periodic)


# Each Lipschitz constant is the slope where the second derivative vanishes: for GELU at √2, for
# he4 at the smallest positive root of the sixth Hermite polynomial.
ACTIVATIONS = dict(
    [
        _built_in(_relu, 1.0, lambda u: np.heaviside(u, 0.5)),
        _built_in(_gaussian, math.exp(-0.5), lambda u: -u * np.exp(-u * u / 2)),
        _built_in(_tanh, 1.0, lambda u: 1 - np.tanh(u) ** 2),
        _built_in(_sigmoid, 0.25, lambda u: (1 - np.tanh(u / 2) ** 2) / 4),
        _built_in(_gelu, (1 + math.erf(1)) / 2 + 1 / (math.e * math.sqrt(math.pi)), _gelu_slope),
        _built_in(_cos, 1.0, lambda u: -np.sin(u), periodic=True),
        _built_in(_he4, -float(_he4_slope(0.6167065901925942)), _he4_slope),
        _built_in(_cexp, 1.0, lambda u: 1j * np.exp(1j * u), periodic=True),
    ]
)
