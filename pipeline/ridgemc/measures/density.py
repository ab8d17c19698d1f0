"""A user's own measure: a base law, and a density against it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from ridgemc.common import usercode
from ridgemc.common.arrays import Array, finite_array, plain_array
from ridgemc.errors import InputError, RunError, located
from ridgemc.measures.base import Measure, Reference
from ridgemc.measures.weighted import Weighted
from ridgemc.networks.activations import Activation
from ridgemc.networks.layer import Layer
from ridgemc.networks.neurons import Neurons
from ridgemc.sampling import Independent, Source
from ridgemc.sampling.streams import Purpose, Stream


@dataclass(frozen=True)
class BaseLaw:
    """`transform` maps uniforms u (n, uniforms) to directions a (n, d) and biases c (n).

    Put the coordinates that matter most first: Sobol' points are most even there.
    """

    uniforms: int
    transform: Callable[[Array], tuple[ArrayLike, ArrayLike]]

    def __post_init__(self) -> None:
        if not isinstance(self.uniforms, Integral) or self.uniforms < 1:
            raise InputError(f"uniforms must be a positive whole number, not {self.uniforms!r}")


class Density(Weighted):
    """Γ = γ · base, for a `BaseLaw` or another measure, such as `Gaussian`, as the base.

    `gamma(a, c)` returns (n) or (n, m) real or complex values. With a `bound` on ‖γ‖, neurons are
    drawn from |Γ| by rejection, unless `law` is "base". `reference(x)` returns f at inputs (M, d)
    under the study's activation; without it, f is estimated from `estimate_draws` draws.
    `reference_jacobian(x)` returns its derivative, (M, d) or (M, m, d), to speed up `search_sup`.
    """

    _base: BaseLaw | Measure
    _gamma: Callable[[Array, Array], ArrayLike]
    _reference: Callable[[Array], ArrayLike] | None
    _jacobian: Callable[[Array], ArrayLike] | None

    def __init__(
        self,
        base: BaseLaw | Measure,
        gamma: Callable[[Array, Array], ArrayLike],
        bound: float | None = None,
        reference: Callable[[Array], ArrayLike] | None = None,
        *,
        reference_jacobian: Callable[[Array], ArrayLike] | None = None,
        law: str | None = None,
        estimate_draws: int = Measure.estimate_draws,
        input_weights: ArrayLike | None = None,
        output_weights: ArrayLike | None = None,
    ) -> None:
        if not isinstance(base, BaseLaw | Measure):
            raise InputError(f"base must be a ridgemc.BaseLaw or a measure, not {base!r:.60}")
        if isinstance(base, Measure) and not base.scalar:
            raise InputError("a measure that serves as the base must have scalar weights")
        if bound is not None and not (isinstance(bound, Real) and 0 <= bound < math.inf):
            raise InputError(f"bound must be a finite number of at least 0, not {bound!r}")
        if law not in (None, "polar", "base"):
            raise InputError(f"law must be 'polar' or 'base', not {law!r}")
        if not (isinstance(estimate_draws, Integral) and 2**10 <= estimate_draws <= 2**26):
            raise InputError(f"estimate_draws must be from 2**10 to 2**26, not {estimate_draws!r}")
        self._base = base.for_qmc() if isinstance(base, Measure) else base  # no nested rejection
        self._gamma, self._reference, self._jacobian = gamma, reference, reference_jacobian
        self.bound, self.estimate_draws = bound, estimate_draws
        if isinstance(base, Measure) and input_weights is None:
            input_weights = base.inputs.weights
        # An odd count cannot be mistaken for a dimension when an array comes back transposed.
        trial = self._evaluate(Independent(Stream(0, (Purpose.ESTIMATES,)), 0, 37))
        layer = Layer.checked(*trial[:3], None, input_weights, output_weights)
        self.inputs, self.outputs, self.scalar = layer.inputs, layer.outputs, layer.v.ndim == 1
        self.law = self.with_law(law or ("base" if bound is None else "polar")).law

    def propose(self, source: Source) -> Neurons:
        if not source.count:
            return Neurons(
                np.empty((0, self.inputs.dim)), np.empty(0), np.empty((0, self.outputs.dim))
            )
        try:
            return self._evaluate(source).neurons
        except InputError as error:
            raise RunError(str(error)) from error

    @property
    def is_estimated(self) -> bool:
        return self._reference is None

    def unproved_parts(self, activation: Activation) -> Iterator[tuple[Measure, Activation]]:
        if not self.is_estimated:
            yield self, activation

    def reference(self, x: Array, activation: Activation) -> Reference | None:
        if self._reference is None:
            return None
        return Reference(_returned("reference", self._reference, x, (self.outputs.dim,)))

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        if self._jacobian is None:
            return super().reference_gradient(x, activation, covectors)
        shape = (self.outputs.dim, self.inputs.dim)
        jacobians = _returned("reference_jacobian", self._jacobian, x, shape)
        return np.asarray(np.einsum("ik,ikd->id", covectors, jacobians).real)

    def _arguments(self) -> dict[str, object]:
        return {
            "base": self._base,
            "gamma": self._gamma,
            "bound": self.bound,
            "reference": self._reference,
            "reference_jacobian": self._jacobian,
        }

    def _evaluate(self, source: Source) -> Layer:
        base, factors = self._base, None
        if isinstance(base, Measure):
            a, c, factors = base.draw(source)
        else:
            drawn = usercode.call("the base law", base.transform, source.uniforms(base.uniforms))
            if not (isinstance(drawn, tuple | list) and len(drawn) == 2):
                raise InputError("the base law must return a pair (a, c)")
            a, c = drawn
        with located("the base law"):
            a, c = finite_array(a, "a").astype(float, copy=False), finite_array(c, "c")
            c = np.full(source.count, c) if c.ndim == 0 else c
            if a.ndim != 2 or len(a) != source.count or c.shape != (source.count,):
                raise InputError(
                    f"for n = {source.count}, a must be (n, d) and c (n), "
                    f"not {a.shape} and {c.shape}"
                )
        values = finite_array(
            usercode.call("gamma", self._gamma, a.copy(), c.copy()), "gamma", allow_complex=True
        )
        if values.ndim not in (1, 2) or len(values) != source.count:
            raise InputError(
                f"for n = {source.count}, gamma must return (n) or (n, m), not {values.shape}"
            )
        if factors is not None:
            values = values * (factors[:, 0] if values.ndim == 1 else factors)
        return Layer(a, c.astype(float), values.astype(np.result_type(values, float), copy=False))


def _returned(
    name: str, function: Callable[[Array], ArrayLike], x: Array, shape: tuple[int, ...]
) -> Array:
    """A user's function of the inputs, whose axis of outputs may be left out if there is one."""
    values = plain_array(usercode.call(name, function, x.copy()), name)
    allowed = [(len(x), *shape)] + [(len(x), *shape[1:])] * (shape[0] == 1)
    if values.shape not in allowed:
        raise RunError(f"{name} returned shape {values.shape}, where {allowed[-1]} is needed")
    if values.dtype.kind not in "biufc" or not np.isfinite(values).all():
        raise RunError(f"{name} returned a NaN, an infinity or what is no number")
    return values.reshape(allowed[0]).astype(np.result_type(values, float), copy=False)
