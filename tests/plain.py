"""Networks and their errors in plain NumPy, to check ridgemc against."""

from pathlib import Path

import numpy as np
from scipy.special import erf, erfc, expit

WORKFLOWS = Path(__file__).parents[1] / "workflows"

BETA = {
    "relu": lambda u: np.maximum(u, 0),
    "gaussian": lambda u: np.exp(-(u**2) / 2),
    "tanh": np.tanh,
    "sigmoid": expit,
    "gelu": lambda u: u * erfc(-u / np.sqrt(2)) / 2,
    "gelu_tanh": lambda u: u * (1 + np.tanh(np.sqrt(2 / np.pi) * (u + 0.044715 * u**3))) / 2,
    "silu": lambda u: u * expit(u),
    "softplus": lambda u: np.logaddexp(0, u),
    "erf": erf,
    "relu2": lambda u: np.maximum(u, 0) ** 2,
    "cos": np.cos,
    "he4": lambda u: (u**4 - 6 * u**2 + 3) * np.exp(-(u**2) / 2),
    "cexp": lambda u: np.exp(1j * u),
}


def norms(values, weights=1):
    return np.sqrt((abs(values.reshape(len(values), -1)) ** 2 * weights).sum(axis=1))


def evaluate(arrays, x):
    """The values of a network file's arrays, and S = max Σ ‖v_j‖ |β_j(x)|."""
    features = BETA[str(arrays["activation"])](x @ arrays["a"].T + arrays["c"])
    scale = (abs(features) @ norms(arrays["v"], arrays.get("output_weights", 1))).max()
    return features @ arrays["v"] + arrays.get("bias", 0), scale


def errors(arrays, x, reference):
    """The sup and L² errors, and S."""
    values, scale = evaluate(arrays, x)
    distances = norms(values - reference, arrays.get("output_weights", 1))
    return distances.max(), np.sqrt(np.mean(distances**2)), scale


def arrays_of(path):
    with np.load(path) as archive:
        return dict(archive)


def random_layer(rng, width, dim, outputs=(), is_complex=False):
    v = rng.normal(size=(width, *outputs))
    v = v + 1j * rng.normal(size=v.shape) if is_complex else v
    return {"a": rng.normal(size=(width, dim)) / dim**0.5, "c": rng.normal(size=width), "v": v}
