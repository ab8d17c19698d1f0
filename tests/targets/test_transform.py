import numpy as np
import pytest

import plain
import ridgemc
from ridgemc.networks.activations import ACTIVATIONS


def test_a_gaussian_gives_the_density_of_the_ridgelet_measure():
    rng, q = np.random.default_rng(0), np.arange(1.0, 6) ** -2
    x = rng.normal(size=(20_000, 5)) * np.sqrt(q)
    a, c = 2 * rng.normal(size=(400, 5)), 2 * rng.normal(size=400)
    u = 1 + a**2 @ (q / (1 + q))
    t = c / np.sqrt(u)
    density = np.prod(1 + q) ** -0.5 * u**-2.5 * (t**4 - 6 * t**2 + 3) * np.exp(-(t**2) / 2)

    values, errors = ridgemc.ridgelet_transform(x, np.exp(-(x**2).sum(axis=1) / 2), a, c)
    assert (abs(values - density) < 5 * errors).all()
    assert (abs(values - 1.1 * density) > 5 * errors).any()


def test_standard_errors_are_the_scatter_between_samples():
    samples = np.random.default_rng(1).normal(size=(400, 200))
    values, errors = np.transpose(
        [ridgemc.ridgelet_transform(x, np.sin(x), 1.5, 0.3) for x in samples]
    )
    assert values.std() == pytest.approx(errors.mean(), rel=0.18)  # five standard errors


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize(("count", "outputs", "unit"), [(2, (), 1), (9001, (3,), 1j)])
def test_it_equals_plain_numpy(name, count, outputs, unit):
    rng = np.random.default_rng(2)
    x, y = rng.normal(size=(count, 3)), 1 + unit * rng.normal(size=(count, *outputs))
    a, c = rng.normal(size=(70, 3)), rng.normal(size=70)
    terms = np.einsum("in,i...->in...", plain.BETA[name](x @ a.T + c), y)
    values, errors = ridgemc.ridgelet_transform(x, y, a, c, name)
    np.testing.assert_allclose(values, terms.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(errors, terms.std(axis=0, ddof=1) / np.sqrt(count), atol=1e-7)


@pytest.mark.parametrize("size", [0, 1e-200, 1e200])
def test_a_plane_of_neurons_under_ones_own_filter_at_any_size_of_y(size):
    x, a, c = np.linspace(-1, 1, 50), np.arange(4.0)[:, None], np.arange(3.0)
    terms = x * np.sin(a[..., None] * x + c[:, None])
    values, errors = ridgemc.ridgelet_transform(x, size * x, a, c, np.sin)
    np.testing.assert_allclose(values, size * terms.mean(axis=-1), atol=size * 1e-14)
    np.testing.assert_allclose(errors, size * terms.std(axis=-1) / 7, atol=size * 1e-14)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": np.ones((1, 2)), "y": [1]}, "x has shape"),
        ({"y": np.ones(4)}, r"y has shape \(4,\), but must be \(5,\)"),
        ({"y": [1, 2, np.nan, 4, 5]}, "y holds a NaN"),
        ({"a": np.ones((2, 3))}, "last axis must have 2"),
        ({"c": np.ones(4)}, "must broadcast"),
        ({"filter": "he5"}, "filter: .*did you mean 'he4'"),
    ],
)
def test_bad_input_is_named(changes, message):
    good = {"x": np.ones((5, 2)), "y": np.ones(5), "a": np.ones((3, 2)), "c": np.ones(3)}
    with pytest.raises(ridgemc.InputError, match=message):
        ridgemc.ridgelet_transform(**good | changes)
