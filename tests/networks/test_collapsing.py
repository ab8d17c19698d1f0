"""ReLU on many inputs in few dimensions, where neurons collapse on cells of sorted inputs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plain
import ridgemc
from ridgemc.networks.activations import as_activation
from ridgemc.networks.evaluator import Evaluator
from ridgemc.networks.kernels import cells, collapsing
from ridgemc.networks.neurons import Neurons

RELU = as_activation("relu")
CLOUDS = {
    "uniform": lambda rng, shape: rng.uniform(-1, 1, shape),
    "heavy tails": lambda rng, shape: rng.standard_t(2, shape),
    "few values": lambda rng, shape: rng.integers(3, size=shape).astype(float),
    "one point": lambda rng, shape: np.ones(shape),
    "a line": lambda rng, shape: np.linspace(np.ones(shape[1]), 1e-320, shape[0]),
}


@settings(max_examples=40)
@given(
    kernel=st.sampled_from([(1, 1, "f8"), (2, 3, "f8"), (4, 1, "f4")]),
    cloud=st.sampled_from(list(CLOUDS)),
    count=st.sampled_from([4096, 4097, 4223, 9001]),
    cuts=st.sets(st.integers(1, 800), min_size=1, max_size=4).map(sorted),
)
def test_prefixes_agree_with_plain_numpy_and_ignore_other_cuts(kernel, cloud, count, cuts):
    (dim, outputs, dtype), rng = kernel, np.random.default_rng(count)
    layer = plain.random_layer(rng, 800, dim, (outputs,))
    x, neurons = CLOUDS[cloud](rng, (count, dim)), Neurons(**layer)
    evaluator = Evaluator(x, RELU, dtype)
    together = evaluator.prefix_sums(neurons, cuts)
    assert evaluator._cells
    for cut, sums in zip(cuts, together, strict=True):
        prefix = neurons.take(slice(cut))
        expected, scale = plain.evaluate(prefix._asdict() | {"activation": "relu"}, x)
        np.testing.assert_allclose(sums, expected, rtol=0, atol=100 * np.finfo(dtype).eps * scale)
        np.testing.assert_array_equal(sums, evaluator.prefix_sums(prefix, [cut])[0])


@pytest.mark.parametrize("inputs", ["far from the origin", "with outliers"])
def test_single_precision_is_as_accurate_as_without_collapsing(inputs):
    rng = np.random.default_rng(0)
    x, a = rng.uniform(-1, 1, (8192, 4)), rng.uniform(0, 1, (2000, 4))
    c, v = rng.normal(size=2000), rng.uniform(0, 1, (2000, 1))
    if inputs == "with outliers":
        x[:60, 0] = 9e5
    else:
        x, c = x + 2000, c - 2000 * a.sum(axis=1)
    x, a, c, v = (each.astype("f4").astype("f8") for each in (x, a, c, v))
    exact, evaluator = np.maximum(x @ a.T + c, 0) @ v, Evaluator(x, RELU, "f4")
    collapsed, dense = (
        abs(evaluator.prefix_sums(Neurons(a, c, v), [2000], sort)[0] - exact)[60:].max()
        for sort in (True, False)
    )
    assert collapsed < 3 * dense


def test_rounding_at_an_outlier_hides_no_kink():
    x = np.linspace(1e-4, 2e-4, 1024)[:, None]
    x[-1] = 9e5
    neurons = Neurons(np.ones((1, 1)), np.array([-1.95e-4]), np.ones((1, 1)))
    values = Evaluator(x, RELU, "f4").prefix_sums(neurons, [1])[0]
    np.testing.assert_allclose(values, np.maximum(x - 1.95e-4, 0), rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize(("size", "slope"), [(1e20, 1e-24), (1e-20, 1e20)])
def test_slopes_out_of_range_do_not_spoil_values_within_it(size, slope):
    x, ones = np.full((1024, 1), size, "f4"), np.ones((1024, 1), "f4")
    network = ridgemc.Network(slope * ones, 0 * ones[:, 0], slope * ones, "relu")
    np.testing.assert_allclose(network(x), 1024 * size * slope * slope, rtol=1e-4)


def test_an_overflowing_sum_is_an_error():
    ones = np.ones(collapsing.FEWEST_NEURONS)
    with pytest.raises(ridgemc.RunError, match="overflow"):
        ridgemc.Network(ones[:, None], ones, 1e307 * ones, "relu")(ones[:, None])


def test_cells_are_about_as_small_as_those_of_a_grid():
    x = np.random.default_rng(0).uniform(0, 1, (64 * cells.CELL_INPUTS, 2))
    order, _, boxes = cells.sort_into_cells(x)
    np.testing.assert_array_equal(np.sort(order), np.arange(len(x)))
    assert (2 * boxes[:, 1]).sum() / (64 * 2) < 1.2 / 8
