"""Interpolation and the kernel for small calls agree with plain NumPy to rounding."""

import pickle

import numpy as np
import pytest

import plain
import ridgemc
from life import Life
from ridgemc.networks.activations import ACTIVATIONS
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.interpolation import Interpolant, may_suit
from ridgemc.networks.neurons import Neurons

SMOOTH = [name for name, each in ACTIVATIONS.items() if may_suit(10**6, 10**6, 1, each)]
REAL = [name for name in plain.BETA if name != "cexp"]
EPS = np.finfo(float).eps


def interpolated(arrays, x, cuts):
    neurons = Neurons(arrays["a"], arrays["c"], arrays["v"].reshape(len(arrays["c"]), -1))
    box = np.array([x.min(axis=0), x.max(axis=0)])
    return Interpolant.of(neurons, cuts, ACTIVATIONS[arrays["activation"]], box, x[:8], 10**5)


def assert_agrees(found, arrays, x, cuts):
    for cut, values in zip(cuts, found.at(x), strict=True):
        expected, scale = plain.evaluate(arrays | {key: arrays[key][:cut] for key in "acv"}, x)
        assert plain.norms(values - expected.reshape(values.shape)).max() < 1000 * EPS * scale


@pytest.mark.parametrize("name", SMOOTH)
def test_each_smooth_activation_is_interpolated(name):
    rng = np.random.default_rng(0)
    for dim, outputs, is_complex in ((2, (), False), (1, (2,), True)):
        arrays = plain.random_layer(rng, 2000, dim, outputs, is_complex) | {"activation": name}
        x = rng.normal(size=(200, dim)).clip(-1, 1)
        assert_agrees(interpolated(arrays, x, [30, 2000]), arrays, x, [30, 2000])


HOSTILE = {
    "steep": lambda n, x: (n | {"a": n["a"] * 300}, x),
    "one huge direction": lambda n, x: (n | {"a": np.vstack([n["a"][1:], 1e9 * n["a"][:1]])}, x),
    "huge, but light": lambda n, x: (n | {"a": n["a"] / abs(n["v"][:, None]).clip(1e-3, 1)}, x),
    "tiny directions": lambda n, x: (n | {"a": n["a"] * 1e-12, "c": n["c"] * 1e-12}, x),
    "far tails": lambda n, x: (n | {"c": n["c"] - 25}, x),
    "offset": lambda n, x: (n | {"c": n["c"] - n["a"].sum(axis=1) * 50}, x + 50),
    "two clusters": lambda n, x: (n, x * 1e-9 + 9 * np.sign(x)),
    "one point": lambda n, x: (n, 0 * x + 0.3),
    "subnormal": lambda n, x: (n, x * 1e-310),
    "an outlier": lambda n, x: (n, np.vstack([x, 1e7 * x[:1]])),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_hostile_networks_are_right_or_left_to_the_dense_kernel(kind):
    rng, used = np.random.default_rng(1), 0
    for name, dim in (("tanh", 1), ("gaussian", 1), ("silu", 2), ("cos", 2)):
        layer, x = plain.random_layer(rng, 1000, dim), rng.uniform(-1, 1, (300, dim))
        arrays, x = HOSTILE[kind](layer | {"activation": name}, x)
        if found := interpolated(arrays, x, [1, 1000]):
            used += 1
            assert_agrees(found, arrays, x, [1, 1000])
    assert bool(used) == (kind not in ("steep", "one huge direction", "subnormal", "an outlier"))


def test_too_few_cells_are_noticed(monkeypatch):
    monkeypatch.setattr("ridgemc.networks.interpolation._REMAINDER", 1e8)
    with pytest.raises(AssertionError):
        test_each_smooth_activation_is_interpolated("tanh")


def test_an_interpolated_study_resumes_exports_and_has_the_same_bits_on_any_workers(tmp_path):
    table = {"measure": {"kind": "gaussian", "dim": 1, "bias_std": 1}, "activation": "tanh"}
    table |= {"inputs": {"kind": "box", "count": 20000}, "trials": 2, "widths": [3, 700]}
    life = Life(table | {"random_signs": True, "widths": [3, 1000]}, tmp_path / "s")
    life.interrupt(2)
    life.export(results := life.finish(), max)
    for workers in (1, 5):
        assert results.l2_error.equals(ridgemc.run(life.workflow, workers=workers).l2_error)


def test_a_large_call_is_interpolated(monkeypatch):
    arrays = plain.random_layer(np.random.default_rng(2), 500, 1) | {"activation": "gelu"}
    x, calls, at = np.linspace(-1, 2, 2**19)[:, None], [], Interpolant.at
    monkeypatch.setattr(Interpolant, "at", lambda *both: calls.append(1) or at(*both))
    values = ridgemc.Network(**arrays, bias=2)(x)[::1001]
    expected, scale = plain.evaluate(arrays | {"bias": 2}, x[::1001])
    assert calls
    assert abs(values - expected).max() < 1000 * EPS * scale


@pytest.mark.parametrize(
    ("name", "dtype", "outputs"), [("relu", np.float64, ()), ("cos", np.float32, (3,))]
)
def test_small_calls_of_every_shape(name, dtype, outputs, monkeypatch):
    rng = np.random.default_rng(3)
    monkeypatch.delattr(ridgemc.Network, "_in_blocks")
    for width, dim in ((0, 2), (1, 1), (7, 8), (16, 1), (400, 7), (60, 67), (800, 3), (4, 1000)):
        layer = plain.random_layer(rng, width, dim, outputs) | {"bias": rng.normal(size=outputs)}
        arrays = {key: each.astype(dtype) for key, each in layer.items()} | {"activation": name}
        fenced = np.vstack([arrays["a"], np.full((8, dim), np.nan, dtype)])  # against over-reading
        network = ridgemc.Network(**arrays | {"a": fenced[:width]})
        network(np.zeros(dim, dtype))
        copy = pickle.loads(pickle.dumps(network))
        for shape in ((), (0,), (1,), (2,), (3,), (2, 5)):
            x = rng.normal(size=(dim, *shape)).astype(dtype).T
            expected = (
                plain.BETA[name](x @ arrays["a"].T + arrays["c"]) @ arrays["v"] + arrays["bias"]
            )
            tolerance = 100 * np.finfo(dtype).eps * (width + 1)
            np.testing.assert_allclose(network(x), expected, 0, tolerance, strict=True)
            assert (copy(x) == network(x)).all()


@pytest.mark.parametrize("rows", [1, 9])
def test_a_small_call_refuses_what_a_large_one_does_and_sees_changed_weights(rows):
    network, x = ridgemc.Network([[1e200, -1]], [0.0], [1.0], "relu"), np.ones((rows, 2))
    with pytest.raises(ridgemc.InputError, match="NaN"):
        network(x * np.nan)
    with pytest.raises(ridgemc.RunError, match="overflow"):
        network(x * -1e200)
    network.a[0, 0] = 3
    assert (network(x) == 2).all()


@pytest.mark.parametrize(
    ("width", "dim", "outputs"),
    [(4100, 130, ()), (300_001, 4, ()), (9, 1100, ()), (2000, 3, (300,))],
)
@pytest.mark.parametrize("count", [1, 3])
def test_few_inputs_on_large_networks(width, dim, outputs, count):
    rng = np.random.default_rng(4)
    arrays = plain.random_layer(rng, width, dim, outputs) | {"bias": rng.normal(size=outputs)}
    network, x = ridgemc.Network(**arrays, activation="relu"), rng.normal(size=(count, dim))
    expected, scale = plain.evaluate(arrays | {"activation": "relu"}, x)
    np.testing.assert_allclose(network(x), expected, 0, 100 * EPS * scale, strict=True)
    network.a[-1], x[:] = -1e200, 1e200
    with pytest.raises(ridgemc.RunError, match="overflow"):
        network(x)


@pytest.mark.parametrize("name", [name for name in plain.BETA if name != "cexp"])
def test_fused_gradients_are_those_of_plain_differences(name):
    rng = np.random.default_rng(5)
    arrays, x = plain.random_layer(rng, 401, 3) | {"activation": name}, rng.normal(size=(21, 3))
    arrays["a"][:5] *= 1e3
    network = ridgemc.Network(**arrays)
    both = Evaluator(x, network.activation).with_gradients(network.layer.neurons)
    values, scale = plain.evaluate(arrays, x)
    assert abs(both[:, 0] - values).max() < 1000 * EPS * scale
    for axis, step in enumerate(1e-7 * np.eye(3)):
        slopes = (plain.evaluate(arrays, x + step)[0] - plain.evaluate(arrays, x - step)[0]) / 2e-7
        np.testing.assert_allclose(both[:, 1 + axis], slopes, 1e-5, 1e-8 * scale)
