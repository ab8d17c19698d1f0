import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plain
import ridgemc
from ridgemc.networks.activations import as_activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.neurons import Neurons

sizes = st.sampled_from([1, 2, 5, 6, 7, 17, 33, 191, 193, 700])


@settings(max_examples=120)
@given(
    name=st.sampled_from(["relu", "tanh", "cexp"]),
    is_own=st.booleans(),
    width=sizes,
    count=sizes,
    dim=st.sampled_from([1, 3, 17, 130]),
    outputs=st.sampled_from([(), (1,), (2,), (11,)]),
    is_complex=st.booleans(),
    single=st.booleans(),
)
def test_agrees_with_plain_numpy(name, is_own, width, count, dim, outputs, is_complex, single):
    rng = np.random.default_rng(width * count + dim)
    layer = plain.random_layer(rng, width, dim, outputs, is_complex)
    x = rng.normal(size=(count, dim))
    if single:
        layer = {k: v.astype("c8" if v.dtype == complex else "f4") for k, v in layer.items()}
        x = x.astype("f4")
    network = ridgemc.Network(**layer, activation=plain.BETA[name] if is_own else name)
    expected, scale = plain.evaluate(layer | {"activation": name}, x.astype(float))
    tolerance = 1000 * np.finfo(x.dtype).eps

    values = network(x)
    assert values.shape == (count, *outputs)
    assert values.dtype == plain.evaluate(layer | {"activation": name}, x)[0].dtype
    np.testing.assert_allclose(values, expected, rtol=0, atol=tolerance * scale)
    features = plain.BETA[name](x.astype(float) @ layer["a"].T + layer["c"])
    np.testing.assert_allclose(network.features(x), features, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", list(plain.BETA))
def test_large_inputs_are_shared_between_threads(name):
    rng = np.random.default_rng(1)
    layer, x = plain.random_layer(rng, 301, 5), rng.normal(size=(3, 3001, 5))
    expected, scale = plain.evaluate(layer | {"activation": name}, x.reshape(-1, 5))
    values = ridgemc.Network(**layer, activation=name)(x)
    np.testing.assert_allclose(values, expected.reshape(3, -1), rtol=0, atol=1e-13 * scale)


@pytest.mark.parametrize("count", [1, 3, 4, 50])
def test_few_inputs_share_out_the_neurons(count):
    rng = np.random.default_rng(1)
    layer, x = plain.random_layer(rng, 70_001, 5, (2,), True), rng.normal(size=(count, 5))
    expected, scale = plain.evaluate(layer | {"activation": "tanh"}, x)
    values = ridgemc.Network(**layer, activation="tanh")(x)
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-13 * scale)


def test_an_activation_may_call_another_network():
    inner = ridgemc.Network(np.ones((64, 1)), np.zeros(64), np.full(64, 1 / 64), "tanh")
    rng = np.random.default_rng(1)
    layer, x = plain.random_layer(rng, 300, 3), rng.normal(size=(3000, 3))
    values = ridgemc.Network(**layer, activation=lambda u: inner(u[..., None]))(x)
    np.testing.assert_allclose(values, ridgemc.Network(**layer, activation="tanh")(x), atol=1e-12)


@settings(max_examples=30)
@given(st.sampled_from(["relu", "gelu", "cexp"]), st.sets(st.integers(1, 500), min_size=1))
def test_a_prefix_has_the_same_bits_whatever_else_is_cut(name, cuts):
    rng = np.random.default_rng(2)
    neurons = Neurons(**plain.random_layer(rng, 500, 3, (1,)))
    evaluator = Evaluator(rng.normal(size=(21, 3)), as_activation(name))
    together = evaluator.prefix_sums(neurons, sorted(cuts))
    for cut, sums in zip(sorted(cuts), together, strict=True):
        np.testing.assert_array_equal(sums, evaluator.values(neurons.take(slice(cut))))


def test_single_precision_keeps_long_sums_in_double():
    ones = np.ones(2**22, "f4")
    value = ridgemc.Network(0 * ones[:, None], ones, ones / 3, "relu")(np.zeros((40, 1), "f4"))
    np.testing.assert_allclose(value, 2**22 / 3, rtol=1e-5)  # a float32 sum is 3% off


@pytest.mark.parametrize("activation", ["relu", "tanh", "gaussian", np.tanh])
@pytest.mark.parametrize(("dtype", "size"), [("f8", 1e200), ("f4", 1e25)])
@pytest.mark.parametrize("count", [1, 9])
def test_an_overflow_that_the_activation_would_hide_is_an_error(activation, dtype, size, count):
    layer = [np.array(each, dtype) for each in ([[-size, size]], [0], [1])]
    with pytest.raises(ridgemc.RunError, match="overflow"):
        ridgemc.Network(*layer, activation)(np.full((count, 2), size, dtype))


@pytest.mark.parametrize(("dtype", "size"), [("f8", 1e308), ("f4", 3e38)])
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize(("count", "width"), [(1, 400), (9, 400), (9, 10**5)])
def test_an_overflowing_sum_is_an_error(dtype, size, bias, count, width):
    width = 1 if bias else width
    a, c, v = np.zeros((width, 1), dtype), np.ones(width, dtype), np.zeros(width, dtype)
    v[[0, -1]] = size
    network = ridgemc.Network(a, c, v, "relu", bias=v[0] if bias else None)
    with pytest.raises(ridgemc.RunError, match="overflow"):
        network(np.zeros((count, 1), dtype))


@pytest.mark.parametrize(
    ("activation", "message"),
    [(np.log, "NaN"), (np.sum, "shape"), (lambda u: 1 / 0, "ZeroDivisionError")],
)
def test_a_faulty_activation_is_an_error(activation, message):
    with pytest.raises(ridgemc.RunError, match=message):
        ridgemc.Network([[1.0]], [0.0], [1.0], activation)([[-1.0]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": [1.0, 2.0]}, "a has shape"),
        ({"a": [[1j], [1]]}, "real numbers"),
        ({"c": [0.0]}, "c has shape"),
        ({"v": [1.0, np.nan]}, r"v holds a NaN.*\[1\]"),
        ({"bias": [1.0, 2.0]}, "bias has shape"),
        ({"input_weights": [0.0]}, "positive"),
        ({"activation": "rleu"}, "did you mean 'relu'"),
        ({"x": [[1.0, 2.0]]}, "last axis"),
        ({"x": [[np.inf]]}, "x holds"),
        ({"x": [[1.0]] * 99_999 + [[np.nan]]}, r"x holds.*\[99999, 0\]"),
    ],
)
def test_bad_arrays_are_named(change, message):
    keys = {"a": [[1.0], [2.0]], "c": [0, 0], "v": [1, 1], "activation": "ReLU"} | change
    x = keys.pop("x", [[1.0]])
    with pytest.raises(ridgemc.InputError, match=message):
        ridgemc.Network(**keys)(x)


def test_empty_and_single_inputs():
    network = ridgemc.Network([[1, 2]], [1], [[1, -1]], "relu", bias=[0, 10])
    assert network([3, 4]).tolist() == [12, -2]
    assert network(np.empty((0, 2))).shape == (0, 2)
    assert ridgemc.Network(np.empty((0, 2)), [], [], "relu")([[1, 1]]).tolist() == [0]
