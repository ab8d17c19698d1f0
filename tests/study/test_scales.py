"""Inputs far from the origin, and weights at the ends of a precision's range."""

import mpmath
import numpy as np
import pytest

import plain
import ridgemc
from ridgemc import Atoms, BaseLaw, Density, Gaussian
from ridgemc.measures import Fourier
from ridgemc.problems.probe import Probe


def run(measure, inputs, activation="tanh", store=None, **keys):
    keys = {"trials": 3, "widths": [2048], "sampler": "sobol"} | keys
    workflow = ridgemc.Workflow(measure=measure, inputs=inputs, activation=activation, **keys)
    return ridgemc.run(workflow, store)


def shifted_layer(offset, scale=1.0):
    """The same function of x − offset, with too many atoms for a table in float64."""
    rng = np.random.default_rng(0)
    a, c, v = plain.random_layer(rng, 1000, 2).values()
    return Atoms(a, c - a.sum(axis=1) * offset, v * scale), rng.random((50, 2)) + offset


def outlier():
    x = np.random.default_rng(1).random((50, 2))
    x[-1] = 1e7
    return Fourier(x[-2:] + 0.1, [0.01, 1], 0.5), x, "cexp"


@pytest.mark.parametrize(
    "problem",
    [
        shifted_layer(0),
        shifted_layer(2000),
        shifted_layer(5e6),
        shifted_layer(0, 1e-44),
        shifted_layer(0, 1e37),
        (Gaussian(2, scale=1e44), {"kind": "box", "count": 20, "radius": 1e-44}),
        (Gaussian(2), {"kind": "box", "count": 20, "radius": 1e-44}, "relu"),
        outlier(),
        (Gaussian(2, bias_mean=-17), {"kind": "box", "count": 9}, lambda u: np.log(1 + np.exp(u))),
    ],
)
def test_single_precision_gives_the_curve_of_double(problem):
    single, double = (run(*problem, precision=each).sup_error for each in ("float32", "float64"))
    np.testing.assert_allclose(single, double, rtol=0.01)


def test_single_precision_is_used_where_it_serves():
    single, double = (run(*shifted_layer(3), precision=each) for each in ("float32", "float64"))
    assert single.rounding_error / double.rounding_error == pytest.approx(2**29, rel=0.5)


@pytest.mark.parametrize("offset", [0, 1e4, 1e9])
def test_rounding_error_has_the_size_of_the_real_one(offset):
    measure, x = shifted_layer(offset)
    network = ridgemc.sample(measure, 16, "tanh")
    with mpmath.workdps(40):
        exact = [
            mpmath.fsum(
                v * mpmath.tanh(mpmath.fdot(a, row) + c)
                for a, c, v in zip(*network.layer[:3], strict=True)
            )
            for row in x
        ]
        real = float(max(abs(value - mine) for value, mine in zip(exact, network(x), strict=True)))
    assert real / 2 < run(measure, x).rounding_error < 30 * real


def peaked(floor, cancelling=0):
    """One neuron in 20,000 has nearly all the weight, and perhaps products that cancel."""

    def is_heavy(c):
        return abs(c - 0.3) < 2.5e-5

    def transform(u):
        return u[:, 1:] + np.outer(is_heavy(u[:, 0]), [cancelling, -cancelling]), u[:, 0]

    measure = Density(BaseLaw(2, transform), lambda a, c: floor + 2e4 * is_heavy(c))
    return measure, np.linspace([0, 0], [1, 1], 30)


@pytest.mark.parametrize("sampler", ["iid", "sobol"])
@pytest.mark.parametrize(("floor", "cancelling"), [(0, 0), (1e-3, 0), (1e-3, 1e5)])
def test_rounding_error_counts_rare_heavy_neurons(floor, cancelling, sampler):
    measure, x = peaked(floor, cancelling)
    # The heavy neurons alone, whose rounding the first draws do show.
    heavy = BaseLaw(2, lambda u: (u + np.array([cancelling, -cancelling]), 0.3))
    expected = run(Density(heavy, lambda a, c: np.ones(len(c))), x).rounding_error
    found = run(measure, x, sampler=sampler).rounding_error
    assert found / expected == pytest.approx(1, rel=0.5)


def test_rare_heavy_neurons_rule_out_single_precision():
    single, double = (
        run(*peaked(1e-3), precision=each, widths=[2**17]) for each in ("float32", "float64")
    )
    assert abs(single.sup_error - double.sup_error).max() <= single.rounding_error


def test_a_store_keeps_the_rounding_error_of_its_earlier_trials(tmp_path, monkeypatch):
    keys = {"store": tmp_path / "s", "precision": "float32"}
    earlier = run(*shifted_layer(0), **keys).rounding_error.item()
    monkeypatch.setattr(Probe, "suits_single_precision", lambda _: False)
    assert run(*shifted_layer(0), **keys, trials=4).rounding_error == earlier


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_errors_scale_with_the_weights(scale):
    found, expected = (run(*shifted_layer(0, each), sampler="iid") for each in (scale, 1))
    for name in ("sup_error", "l2_error", "bound", "reference_l2", "rounding_error"):
        np.testing.assert_allclose(found[name] / scale, expected[name], rtol=1e-9)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (shifted_layer(0, 1e-170), "outer weights of size .* underflow"),
        (shifted_layer(0, 1e170), "outer weights of size .* overflow"),
        (
            (Gaussian(2), {"kind": "box", "count": 9, "radius": 1e-170}),
            "inputs: products .* underflow",
        ),
        ((Gaussian(2, bias_mean=30), np.zeros((1, 2)), "gaussian"), "values of f .* underflow"),
        (shifted_layer(1e15), "nearer to the origin"),
    ],
)
def test_what_double_precision_cannot_measure_is_refused(problem, message, tmp_path):
    with pytest.raises(ridgemc.InputError, match=message):
        run(*problem, *["tanh"] * (3 - len(problem)), tmp_path / "s")
    assert not (tmp_path / "s").exists()


def test_one_network_is_sampled_at_any_scale():
    tiny, usual = (ridgemc.sample(shifted_layer(0, each)[0], 9, "relu") for each in (1e-200, 1))
    np.testing.assert_allclose(tiny.v * 1e200, usual.v)


def test_a_huge_output_bias_does_not_stop_an_export(tmp_path):
    measure = Atoms(**plain.random_layer(np.random.default_rng(0), 9, 2), bias=1e14)
    keys = {"activation": "relu", "inputs": {"kind": "box", "count": 9}, "trials": 1, "widths": [4]}
    workflow = ridgemc.Workflow(measure=measure, **keys)
    ridgemc.run(workflow, tmp_path / "s")
    assert ridgemc.export(tmp_path / "s", 4, workflow=workflow).bias == 1e14


def test_a_search_scales_with_the_inputs():
    found, expected = (
        run(
            Gaussian(2),
            {"kind": "box", "count": 9, "radius": each},
            "relu",
            search_sup=True,
            widths=[8],
        )
        for each in (1e100, 1)
    )
    np.testing.assert_allclose(found.sup_searched / 1e100, expected.sup_searched, rtol=1e-3)
