"""scikit-learn's fitted models as measures."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.errors import InputError, require_extra
from ridgemc.measures.algebra import combine
from ridgemc.measures.atoms import Atoms
from ridgemc.measures.base import Measure
from ridgemc.measures.fourier import Fourier
from ridgemc.networks.activations import as_activation

_MODELS = "KernelRidge, SVR, NuSVR, GaussianProcessRegressor, MLPRegressor or MLPClassifier"

Keys = dict[str, Any]  # those of a `Fourier` that describe its kernel


def from_sklearn(model: Any) -> Measure:
    """The measure whose integral is a fitted model's `predict`, or an MLPClassifier's logits.

    The model may be the last step of a Pipeline of StandardScalers. The measure takes the same
    inputs as the pipeline, and brings its `activation`.
    """
    require_extra("sklearn", "sklearn")
    *scalers, model = _steps(model)
    name = type(model).__name__
    if not type(model).__module__.startswith("sklearn.") or name not in _BUILDERS:
        raise InputError(f"{name} cannot be represented; the model must be a {_MODELS}")
    for step in (*scalers, model):
        if step is not model and type(step).__name__ != "StandardScaler":
            raise InputError(
                f"the step {type(step).__name__} cannot be represented, only a StandardScaler"
            )
        if not vars(step).keys() & {"n_features_in_", "X_train_"}:
            raise InputError(f"the {type(step).__name__} is not fitted yet")
    # The model sees (x − shift) / scale.
    dim = getattr(model, "n_features_in_", 1)  # which a process with no kernel to speak of lacks
    shift, scale = np.zeros(dim), np.ones(dim)
    for step in scalers:
        shift = shift + scale * step.mean_ if step.with_mean else shift
        scale = scale * step.scale_ if step.with_std else scale
    measure, activation = _BUILDERS[name](model, shift, scale)
    names = tuple(getattr([*scalers, model][0], "feature_names_in_", ()))
    return measure.replaced(activation=as_activation(activation), input_names=names)


def _steps(model: Any) -> list[Any]:
    if type(model).__name__ != "Pipeline":
        return [model]
    inner = (step for _, step in model.steps if step not in (None, "passthrough"))
    return [each for step in inner for each in _steps(step)]


def _network(model: Any, shift: Array, scale: Array) -> tuple[Measure, str]:
    if len(model.coefs_) != 2:
        raise InputError(f"the MLP has {len(model.coefs_) - 1} hidden layers, and must have one")
    if model.activation == "identity" or model.out_activation_ == "exp":
        raise InputError(
            "an MLP with the activation identity or the loss poisson cannot be represented"
        )
    (a, v), (c, bias) = model.coefs_, model.intercepts_
    a = a.T / scale
    atoms = Atoms(a, c - a @ shift, v[:, 0] if v.shape[1] == 1 else v, bias=bias)
    atoms.origin = ("the MLP", model.activation)
    return atoms, model.activation


def _kernel_ridge(model: Any, shift: Array, scale: Array) -> tuple[Measure, str]:
    gamma = 1 / len(shift) if model.gamma is None else model.gamma
    return _expansion(
        _terms(model.kernel, gamma), model.X_fit_, model.dual_coef_, None, shift, scale
    )


def _support_vectors(model: Any, shift: Array, scale: Array) -> tuple[Measure, str]:
    # No public attribute has the value that gamma = "scale" stood for.
    terms, alphas = _terms(model.kernel, model._gamma), _dense(model.dual_coef_)[0]
    centres = model.support_vectors_ if len(alphas) else np.zeros((1, len(shift)))
    alphas = alphas if len(alphas) else np.zeros(1)
    return _expansion(terms, centres, alphas, model.intercept_, shift, scale)


def _process(model: Any, shift: Array, scale: Array) -> tuple[Measure, str]:
    alphas = model.alpha_ * model._y_train_std
    alphas = alphas[:, 0] if alphas.shape[1:] == (1,) else alphas
    bias = np.broadcast_to(model._y_train_mean, alphas.shape[1:] or 1)
    return _expansion(_terms(model.kernel_, 0), model.X_train_, alphas, bias, shift, scale)


def _expansion(
    terms: Iterator[tuple[float, Keys]],
    centres: Any,
    alphas: Array,
    bias: Array | None,
    shift: Array,
    scale: Array,
) -> tuple[Measure, str]:
    points, parts = _dense(centres) * scale + shift, []
    for factor, keys in terms:
        if keys:
            keys |= {"length_scale": keys["length_scale"] * scale}
            parts.append(Fourier(points, factor * alphas, **keys))
        else:
            bias = (0 if bias is None else bias) + factor * alphas.sum(axis=0)
    if not parts:
        raise InputError("the model's kernel has no RBF or Matern part")
    measure = parts[0] if len(parts) == 1 else combine([(1, each) for each in parts])
    shaped = None if bias is None else np.reshape(bias, alphas.shape[1:])
    return measure.replaced(bias=shaped), "cos"


def _terms(kernel: Any, gamma: float) -> Iterator[tuple[float, Keys]]:
    """A kernel as a sum of factors times stationary kernels. A constant has no keys."""
    match kernel if isinstance(kernel, str) else type(kernel).__name__:
        case "rbf":
            yield 1, {"length_scale": (2 * gamma) ** -0.5} if gamma else {}
        case "laplacian":
            yield 1, {"length_scale": 1 / gamma, "kernel": "laplace"} if gamma else {}
        case "RBF" | "Matern":
            nu = getattr(kernel, "nu", math.inf)
            keys = {"kernel": "matern", "nu": nu} if math.isfinite(nu) else {}
            yield 1, {"length_scale": np.asarray(kernel.length_scale, float)} | keys
        case "ConstantKernel":
            yield kernel.constant_value, {}
        case "WhiteKernel":  # noise, which no prediction has
            pass
        case "Sum":
            yield from (*_terms(kernel.k1, gamma), *_terms(kernel.k2, gamma))
        case "Product":
            for first, ours in _terms(kernel.k1, gamma):
                for second, theirs in _terms(kernel.k2, gamma):
                    if ours and theirs:
                        raise InputError(f"the product of kernels {kernel} cannot be represented")
                    yield first * second, ours | theirs
        case other:
            raise InputError(
                f"the kernel {other} cannot be represented; those that can are rbf, laplacian, RBF "
                "and Matern, and their sums and multiples"
            )


def _dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float)


_BUILDERS = {
    "KernelRidge": _kernel_ridge,
    "SVR": _support_vectors,
    "NuSVR": _support_vectors,
    "GaussianProcessRegressor": _process,
    "MLPRegressor": _network,
    "MLPClassifier": _network,
}
