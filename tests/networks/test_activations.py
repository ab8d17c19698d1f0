import mpmath as mp
import numpy as np
import pytest

import ridgemc
from plain import BETA
from ridgemc.networks.activations import ACTIVATIONS

EXACT = {
    "relu": lambda u: max(u, 0),
    "gaussian": lambda u: mp.exp(-u * u / 2),
    "tanh": mp.tanh,
    "sigmoid": lambda u: 1 / (1 + mp.exp(-u)),
    "gelu": lambda u: u * mp.ncdf(u),
    "gelu_tanh": lambda u: u * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (u + u**3 * 44715 / 10**6))) / 2,
    "silu": lambda u: u / (1 + mp.exp(-u)),
    "softplus": lambda u: max(u, 0) + mp.log1p(mp.exp(-abs(u))),
    "erf": mp.erf,
    "relu2": lambda u: max(u, 0) ** 2,
    "cos": mp.cos,
    "he4": lambda u: (u**4 - 6 * u**2 + 3) * mp.exp(-u * u / 2),
    "cexp": mp.expj,
}


def compiled_values(name, u):
    one = np.ones((1, 1), u.dtype)
    return ridgemc.Network(one, 0 * one[0], one[0], name)(u[:, None])


def largest_error_in_ulps(name, u, scale):
    with mp.workdps(40):
        exact = [EXACT[name](mp.mpf(float(each))) for each in u]
        found = compiled_values(name, u).tolist()
        errors = [abs(f - e) / scale(e, float(x)) for f, e, x in zip(found, exact, u, strict=True)]
    return float(max(errors)) / np.finfo(u.dtype).eps


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", list(ACTIVATIONS))
def test_within_a_few_ulps_of_the_scale_from_tiny_to_huge(name, dtype):
    rng = np.random.default_rng(0)
    limits = np.finfo(dtype)

    def scale(exact, u):
        if name in ("tanh", "gelu", "relu", "gelu_tanh", "silu", "erf"):  # accurate near 0 too
            return max(abs(exact), min(abs(u), 1) / 2)
        return 3 if name == "he4" else max(abs(exact), 1)

    # One call for each range, since beyond the kernels' reach cosines take another path.
    most = float(limits.max) ** 0.49 if name == "relu2" else float(limits.max) / 4
    for largest in (1, 50, 0.9 / (128 * limits.eps), min(most, 1e100)):
        sizes = np.geomspace(limits.tiny * 1e8, largest, 150)
        u = np.concatenate([sizes, -sizes, rng.uniform(-largest, largest, 400)]).astype(dtype)
        assert largest_error_in_ulps(name, u, scale) < 5


@pytest.mark.parametrize("name", ["gaussian", "sigmoid", "gelu"])
def test_tails_keep_their_relative_accuracy(name):
    u = -np.linspace(1, 35, 300)
    # Rounding u by one ulp already moves the result by about u² ulps.
    assert largest_error_in_ulps(name, u, lambda exact, u: abs(exact) * (1 + u * u)) < 4


@pytest.mark.parametrize("name", list(ACTIVATIONS))
def test_constants_and_derivatives_match_the_function(name):
    activation, u = ACTIVATIONS[name], np.linspace(-12, 12, 240_000)
    slopes = (BETA[name](u + 1e-6) - BETA[name](u - 1e-6)) / 2e-6
    np.testing.assert_allclose(activation(u), BETA[name](u), atol=1e-14)
    np.testing.assert_allclose(activation.slope(u), slopes, atol=1e-8)
    steepest = {"softplus": 1, "relu2": np.nan}.get(name, abs(slopes).max())
    assert activation.lipschitz == pytest.approx(steepest, rel=1e-7, nan_ok=True)
    assert activation.at_zero == BETA[name](0.0)
    assert activation.at_zero == pytest.approx(compiled_values(name, np.zeros(9))[0], 1e-15, 0)
