"""What every measure offers."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PlainValidator, SerializeAsAny

from ridgemc.common.arrays import Array, difference_step
from ridgemc.common.folder import Folder
from ridgemc.common.identity import Defined, Parts
from ridgemc.common.spec import AnyCase, Spec, by_kind
from ridgemc.errors import InputError
from ridgemc.measures.terms import Term
from ridgemc.networks.activations import Activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.gradients import difference_gradient
from ridgemc.networks.layer import Layer
from ridgemc.networks.neurons import Neurons, on_unit_box
from ridgemc.networks.spaces import Space
from ridgemc.sampling import Independent, Source
from ridgemc.sampling.streams import Stream

Law = Annotated[Literal["polar", "base"], AnyCase]
_CACHES = ("_moments", "_digests")


class Moments(NamedTuple):
    """Means over one draw (a, c, w), where a network of width N has outer weights w / N."""

    variation: float  # E ‖w‖, which is V
    weight: float  # E ‖w‖²
    size: float  # E ‖w‖² (‖a‖² + c²); infinite if it diverges
    scale_error: float = 0.0  # relative error shared by all weights, where they use an estimated V
    sketch: float = 0.0  # changes with any of the draws behind an estimate

    @classmethod
    def polar(cls, variation: float, second_moment: float) -> Moments:
        """From V and M² = E(‖a‖² + c²), for draws from |Γ| / V."""
        return cls(variation, square := variation * variation, square * second_moment)


class Reference(NamedTuple):
    values: Array  # ∫ β(a · x + c) Γ(da, dc) at each input, without the output bias: (M, m)
    error: Array | float = 0.0  # the norm of its own error, at each input or at all


class Measure(Defined):
    """A transform from random numbers to neurons whose mean is an integral network.

    Measures add, and multiply by complex numbers.
    """

    inputs: Space
    outputs: Space = Space(1)
    scalar = True  # whether networks have outer weights (n) rather than (n, m)
    bias: Array | None = None  # added to f, and to every network
    activation: Activation | None = None  # that of the model which it stands for
    input_names: tuple[str, ...] = ()  # of that model's columns
    has_inner_bias = True  # if not, c must stay 0
    law = "polar"
    projection: Array | None = None  # (d, r): with it, `draw_in_span` acts on x @ projection
    box: Array | None = None  # the least and largest inputs that it was made for: (2, d)
    estimate_draws = 2**18  # spent on the reference, where it has to be estimated
    __array_ufunc__: ClassVar[None] = None  # so that a NumPy number times a measure is a measure

    @property
    @abstractmethod
    def moments(self) -> Moments: ...

    @abstractmethod
    def draw(self, source: Source) -> Neurons:
        """A neuron for each row of the source, with weights w such that E w β(a · x + c) = f(x)."""

    def summed_draws(self, source: Source, evaluator: Evaluator, ends: Array) -> Array | None:
        """`evaluator.prefix_sums` of `draw_in_span`, if a polar law has a faster way to them."""
        return None

    def reference(self, x: Array, activation: Activation) -> Reference | None:
        """f by closed form, exact sum or quadrature; None if it can only be estimated."""
        return None

    @property
    def is_estimated(self) -> bool:
        """Whether any part of f has to be estimated from draws."""
        return type(self).reference is Measure.reference

    def unproved_parts(self, activation: Activation) -> Iterator[tuple[Measure, Activation]]:
        """Those whose reference is a user's claim, each with the activation that it is for."""
        if not (self.is_estimated or type(self).reference.__module__.startswith("ridgemc.")):
            yield self, activation

    def definition(self) -> Parts:
        """All that can change a number, for a store to tell this measure from others."""
        common = {name: getattr(self, name) for name in ("bias", "law", "estimate_draws")}
        weights = {"input_weights": self.inputs.weights, "output_weights": self.outputs.weights}
        is_users = not type(self).__module__.startswith("ridgemc.")
        own = {key: each for key, each in vars(self).items() if is_users and key not in _CACHES}
        return own | common | weights | self._arguments()

    def _arguments(self) -> dict[str, object]:
        """What it was made from."""
        return {}

    def reference_gradient(self, x: Array, activation: Activation, covectors: Array) -> Array:
        """∇ Re Σ_k covectors[i, k] f_k(x) at each x_i: (M, d). Here by finite differences."""

        def values(points: Array) -> Array:
            if (reference := self.reference(points, activation)) is None:
                raise InputError("an estimated reference has no derivative")
            return reference.values

        return difference_gradient(values, x, covectors, difference_step(x))

    def terms_under(self, activation: Activation, radius: float) -> Iterator[Term]:
        """f as a sum that a certificate can bound, on inputs whose norm is at most `radius`."""
        raise InputError(
            f"the integral of a {type(self).__name__.lower()} measure cannot be bounded"
        )

    def check(self, activation: Activation) -> None:
        """Refuse an activation under which this measure does not mean what it should."""
        return

    def under(self, activation: Activation) -> Measure:
        """The measure that has the same integral under this activation, if that takes another."""
        return self

    def for_qmc(self) -> Measure:
        """The same Γ, drawn in the way that suits low-discrepancy points."""
        return self

    def with_law(self, law: str) -> Measure:
        if law != self.law:
            raise InputError(f"this measure has only the {self.law} law")
        return self

    def find_basis(self, span: Array) -> Array | None:
        """A basis for `in_basis`, if draws are cheaper when inputs lie in the rows' span."""
        return None

    def in_basis(self, basis: Array) -> Measure:
        """The same Γ, with a `projection`. Its draws may depend on the basis."""
        raise NotImplementedError

    def draw_in_span(self, source: Source) -> Neurons:
        """The neurons of `draw`, with directions that act on projected inputs."""
        return self.draw(source)

    @property
    def total_variation(self) -> float:
        return self.moments.variation

    def layer(self, neurons: Neurons, bias: Array | None = None) -> Layer:
        """Neurons as a network between this measure's spaces, with its bias unless given one."""
        a, c, v = neurons
        bias = self.bias if bias is None else bias
        weights = self.inputs.weights, self.outputs.weights
        return Layer.checked(a, c, v[:, 0] if self.scalar else v, bias, *weights)

    def lengths(self, neurons: Neurons) -> Array:
        """‖(a, c)‖, by which a fit scales the neurons of a homogeneous activation."""
        a, c = on_unit_box(neurons.a, neurons.c, self.box)
        return np.asarray(np.hypot(self.inputs.dual.norms(a), c))

    def spectrum(self) -> Neurons:
        """Neurons whose weights show Γ, for a picture. Here some thousands of draws."""
        count = max(64, min(4096, 2**22 // (self.inputs.dim + self.outputs.dim)))
        a, c, w = self.draw(Independent(Stream(0), 0, count))
        return Neurons(a, c, w / count)

    def split(self) -> tuple[Measure, ...]:
        """Non-negative measures (u⁺, u⁻, v⁺, v⁻) with Γ = u⁺ − u⁻ + i (v⁺ − v⁻)."""
        from ridgemc.measures.algebra import split

        return split(self)

    def __add__(self, other: Measure) -> Measure:
        return _combined((1, self), (1, other))

    def __sub__(self, other: Measure) -> Measure:
        return _combined((1, self), (-1, other))

    def __mul__(self, factor: complex) -> Measure:
        return _combined((factor, self))

    __rmul__ = __mul__

    def __neg__(self) -> Measure:
        return _combined((-1, self))

    def _take_spaces(self, other: Measure) -> None:
        self.inputs, self.outputs, self.scalar = other.inputs, other.outputs, other.scalar

    def replaced(self, **attributes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed


def _combined(*terms: tuple[complex, Measure]) -> Measure:
    from ridgemc.measures.algebra import combine  # its results are subclasses of Measure

    activations = {getattr(part, "activation", None) for _, part in terms}
    shared = {"activation": activations.pop()} if len(activations) == 1 else {}
    names = {part.input_names for _, part in terms if isinstance(part, Measure)} - {()}
    if len(names) > 1:
        raise InputError("the models of a sum must take the same columns, in the same order")
    return combine(terms).replaced(**shared, input_names=next(iter(names), ()))


class MeasureSpec(Spec, ABC):
    """A `[measure]` table."""

    kind: str

    @abstractmethod
    def build(self, folder: Folder) -> Measure: ...

    def nested(self) -> Iterator[MeasureSpec]:
        """This table, and those of the measures that it is made of."""
        yield self

    @property
    def runs_python(self) -> bool:
        """Whether the measure is more than the workflow and its files say."""
        return any(each.kind in ("object", "python") for each in self.nested())


class ObjectSpec(MeasureSpec):
    """Stands for a measure passed from Python, which no file can name."""

    measure: Any = Field(exclude=True)

    def build(self, folder: Folder) -> Measure:
        assert isinstance(self.measure, Measure)
        return self.measure


KINDS: dict[str, type[MeasureSpec]] = {}


def refuse_sklearn(value: object) -> None:
    if type(value).__module__.startswith("sklearn."):
        raise InputError("is a model of scikit-learn; pass ridgemc.from_sklearn(model)")


def _as_spec(value: Any) -> MeasureSpec:
    if isinstance(value, Measure):
        return ObjectSpec(kind="object", measure=value)
    refuse_sklearn(value)
    if callable(value):
        raise ValueError(
            "is a function or a network; pass it as `target`, or the network's weights as "
            "ridgemc.Atoms(a, c, v, bias=bias)"
        )
    return by_kind(KINDS, value)


AnyMeasure = SerializeAsAny[Annotated[MeasureSpec, PlainValidator(_as_spec)]]
