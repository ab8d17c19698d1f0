"""Every activation, defined once.

A formula takes a namespace of elementary functions and a value. The same formula then runs on
SIMD lanes in the compiled kernels, on NumPy arrays and on PyTorch tensors.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from ridgemc.common import usercode
from ridgemc.common.arrays import Array, difference_step, plain_array
from ridgemc.errors import InputError, RunError, suggestion

# (functions, u) -> the real part of β(u), and for complex β the imaginary part too.
Formula: TypeAlias = Callable[[Any, Any], tuple[Any, ...]]

GATED = (
    "a gated block multiplies two projections of its input, so it is no network of the form "
    "Σ v β(a · x + c), and cannot be narrowed here"
)
GELU_LINEAR = math.sqrt(8 / math.pi)  # gelu_tanh(u) = u sigmoid(linear · u + cubic · u³)
GELU_CUBIC = 0.044715 * GELU_LINEAR
_OTHER_NAMES = {
    **dict.fromkeys(["gelu_new", "gelu_fast", "gelu_pytorch_tanh", "gelu_accurate"], "gelu_tanh"),
    **dict.fromkeys(["relu_squared", "squared_relu"], "relu2"),
    "gelu_python": "gelu",
    "logistic": "sigmoid",
    "swish": "silu",
}
_PROBES = np.array([[0.0, 0.7, -0.3, 2.9, -1.7]])


@dataclass(frozen=True, eq=False)
class Activation:
    """A function β of one real variable, applied to whole NumPy arrays.

    Without `lipschitz` no Lipschitz bound is stored. Without `derivative`, slopes are differences.
    """

    name: str
    function: Callable[[Array], Array]
    lipschitz: float = math.nan
    derivative: Callable[[Array], Array] | None = None
    formula: Formula | None = None  # set for the built-in ones, which are compiled
    periodic: bool = False

    def __call__(self, u: Array) -> Array:
        values = self._floats("the activation", self.function, u)
        if values.dtype.kind == "c" and not self.is_complex:
            raise RunError(f"the activation {self.name} must be complex everywhere, or nowhere")
        return values

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return (as_activation, (self.name,)) if self.formula else super().__reduce_ex__(protocol)

    def slope(self, u: Array) -> Array:
        if self.derivative is None:
            step = difference_step(u)
            return np.asarray((self(u + step) - self(u - step)) / (2 * step))
        return self._floats("the derivative of", self.derivative, u)

    def check(self, arguments: Array) -> None:
        """Refuse a user's function that is not what it claims to be, in these arguments' range."""
        if self.built_in:
            return
        u = np.unique([*arguments.flat, *np.linspace(arguments.min(), arguments.max(), 999)])
        values, others = self(u[None])[0], self(u[::-3, None])[:, 0]
        noise = 1e-6 * np.nanmax(abs(values))
        if (abs(values[::-3] - others) > noise).any():
            raise InputError(f"{self.name} must act on each number alone, whatever the others are")
        rises = abs(np.diff(values))
        if (too_steep := rises > 1.001 * self.lipschitz * np.diff(u) + noise).any():
            slope = (rises / np.diff(u))[too_steep].max()
            raise InputError(
                f"{self.name} has the slope {slope:.3g}, above lipschitz = {self.lipschitz}"
            )

    @property
    def built_in(self) -> str | None:
        """The name, unless this is a user's function, which may merely share it."""
        return self.name if self.formula else None

    @property
    def saved_name(self) -> str:
        """A file must not name a built-in activation for another function of that name."""
        namesake, u = ACTIVATIONS.get(usual_name(self.name)), np.linspace(-20, 20, 401)[None]
        if namesake is None or namesake is self or np.allclose(self(u), namesake(u), 1e-12, 1e-14):
            return self.name
        return f"own {self.name}"

    @property
    def is_boundable(self) -> bool:
        """Whether certificates know it."""
        return self.formula is not None and math.isfinite(self.lipschitz)

    @cached_property
    def at_zero(self) -> complex:
        return complex(self(np.zeros((1, 1))).item())

    @cached_property
    def is_complex(self) -> bool:
        return np.iscomplexobj(self._floats("the activation", self.function, _PROBES))

    @cached_property
    def degree(self) -> float:
        """The p > 0 with β(tu) = t^p β(u) for all t > 0, as ReLU has 1; or else 0."""
        try:
            small, plain, large = (self(2.0**power * _PROBES) for power in (-30, 0, 30))
        except RunError:
            return 0.0
        with np.errstate(all="ignore"):
            degree = round(float(np.log2(abs(large).sum() / abs(plain).sum()) / 30), 12)
            factor = np.exp2(30 * degree)
            fits = np.allclose([small * factor, large / factor], plain, rtol=1e-9, atol=0)
        return degree if degree > 0 and fits else 0.0

    def reach(self, dtype: np.dtype[Any]) -> float:
        """The size of arguments up to which the kernels are accurate."""
        limits = np.finfo(dtype)
        return float(1 / (128 * limits.eps) if self.periodic else limits.max)

    def _floats(self, role: str, function: Callable[[Array], Array], u: Array) -> Array:
        """A function's values at u, which it may have given as integers, booleans or objects."""
        role = f"{role} {self.name}"
        # A formula such as exp(u) − 1 may keep no digit in single precision, or work in place.
        argument = u.astype(float, copy=not self.built_in)
        with np.errstate(all="ignore"):  # what is not finite is refused once it is summed
            values = plain_array(usercode.call(role, function, argument), role)
        if values.shape != u.shape:
            raise RunError(
                f"{role} must keep its argument's shape {u.shape}, but returned {values.shape}"
            )
        values = np.array(values.tolist()) if values.dtype == object else values
        if values.dtype.kind not in "biufc":
            raise RunError(f"{role} must return numbers, not {values.dtype}")
        with np.errstate(all="ignore"):
            dtype = np.result_type(u, 1j if values.dtype.kind == "c" else 1.0)
            return values.astype(dtype, copy=False)


ActivationLike: TypeAlias = str | Activation | Callable[[Array], Array]


def as_activation(activation: ActivationLike) -> Activation:
    if isinstance(activation, Activation):
        return activation
    if callable(activation):
        return Activation(getattr(activation, "__name__", "custom"), activation)
    name = usual_name(str(activation))
    if "glu" in name or "gated" in name:
        raise InputError(f"{activation!r}: {GATED}")
    if name not in ACTIVATIONS:
        raise InputError(f"unknown activation {activation!r}; {suggestion(name, ACTIVATIONS)}")
    return ACTIVATIONS[name]


def usual_name(name: str) -> str:
    folded = name.strip().lower()
    return _OTHER_NAMES.get(folded, folded)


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
    log1p=np.log1p,
    erf=partial(_special, "erf"),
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


def _gelu_tanh(xp: Any, u: Any) -> tuple[Any, ...]:
    size = xp.minimum(abs(u), 30)
    return (xp.maximum(u, 0) - size * xp.expit(_gelu_argument(size) * -1),)


def _gelu_argument(u: Any) -> Any:
    return (u * u * GELU_CUBIC + GELU_LINEAR) * u


def _silu(xp: Any, u: Any) -> tuple[Any, ...]:
    size = xp.minimum(abs(u), 750)  # or it would outgrow the least value that expit gives
    return (xp.maximum(u, 0) - size * xp.expit(size * -1),)


def _softplus(xp: Any, u: Any) -> tuple[Any, ...]:
    return (xp.maximum(u, 0) + xp.log1p(xp.bell(abs(u) * 2)),)


def _erf(xp: Any, u: Any) -> tuple[Any, ...]:
    return (xp.erf(u),)


def _relu2(xp: Any, u: Any) -> tuple[Any, ...]:
    positive = xp.maximum(u, 0)
    return (positive * positive,)


def _cos(xp: Any, u: Any) -> tuple[Any, ...]:
    return (xp.cos(u),)


def _he4(xp: Any, u: Any) -> tuple[Any, ...]:
    square = xp.minimum(u * u, 1e4)  # beyond this the bell is 0, and 0 · ∞ would be NaN
    return (((square - 6) * square + 3) * xp.bell(square),)


def _cexp(xp: Any, u: Any) -> tuple[Any, ...]:
    return xp.cos(u), xp.sin(u)


def _gelu_slope(u: Array) -> Array:
    return np.asarray(_special("ndtr", u) + u * np.exp(-u * u / 2) / math.sqrt(2 * math.pi))


def _gated_slope(u: Array, argument: Array, rate: Array | float) -> Array:
    """That of u sigmoid(argument), where the argument grows at this rate."""
    return np.asarray(_special("expit", argument) * (1 + u * rate * _special("expit", -argument)))


def _gelu_tanh_slope(u: Array) -> Array:
    u = u.clip(-30, 30)
    return _gated_slope(u, _gelu_argument(u), GELU_LINEAR + 3 * GELU_CUBIC * u * u)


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
        _built_in(_relu, 1.0, lambda u: (np.sign(u) + 1) / 2),
        _built_in(_gaussian, math.exp(-0.5), lambda u: -u * np.exp(-u * u / 2)),
        _built_in(_tanh, 1.0, lambda u: 1 - np.tanh(u) ** 2),
        _built_in(_sigmoid, 0.25, lambda u: (1 - np.tanh(u / 2) ** 2) / 4),
        _built_in(_gelu, (1 + math.erf(1)) / 2 + 1 / (math.e * math.sqrt(math.pi)), _gelu_slope),
        _built_in(_gelu_tanh, 1.128993068658773, _gelu_tanh_slope),
        _built_in(_silu, 1.099839320128868, lambda u: _gated_slope(u, u, 1)),
        _built_in(_softplus, 1.0, partial(_special, "expit")),
        _built_in(_erf, 2 / math.sqrt(math.pi), lambda u: 2 / math.sqrt(math.pi) * np.exp(-u * u)),
        _built_in(_relu2, math.nan, lambda u: 2 * np.maximum(u, 0)),
        _built_in(_cos, 1.0, lambda u: -np.sin(u), periodic=True),
        _built_in(_he4, -float(_he4_slope(0.6167065901925942)), _he4_slope),
        _built_in(_cexp, 1.0, lambda u: 1j * np.exp(1j * u), periodic=True),
    ]
)
