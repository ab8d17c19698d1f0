"""`narrow`, checked with plain NumPy on points that it has never seen."""

import numpy as np
import pytest

import plain
import ridgemc
from ridgemc.methods import METHODS

SQUARE, LINE = {"kind": "box", "dim": 2}, {"kind": "box", "dim": 1}
GRID = np.dstack(np.meshgrid(*[np.linspace(-1, 1, 201)] * 2)).reshape(-1, 2)
AXIS = np.linspace(-1, 1, 20001)[:, None]


def hill(x):
    return np.exp(-2 * x[:, 0] ** 2) * np.cos(2 * x[:, 1]) + 3


def wave(x):
    return np.sin(3 * x[:, 0])


def values_of(network, x):
    arrays = {"a": network.a, "c": network.c, "v": network.v, "activation": network.activation.name}
    bias = 0 if network.bias is None else network.bias
    return plain.evaluate(arrays, x)[0].reshape(len(x), -1) + bias


def distances(network, function, x):
    return plain.norms(values_of(network, x) - np.reshape(function(x), (len(x), -1)))


def test_a_function_gets_a_narrow_network_within_the_error():
    shares = []
    found = ridgemc.narrow(hill, "tanh", SQUARE, error=0.01, progress=shares.append)
    assert (found.reached, found.is_certified, found.metric) == (True, False, "sup")
    assert distances(found.network, hill, GRID).max() <= 1.001 * found.error <= 0.01001
    assert found.network.width <= 16
    assert found.relative_error == pytest.approx(found.error / 4, rel=1e-3)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_function_with_a_curvature_is_certified():
    found = ridgemc.narrow(wave, "relu", LINE, error=0.02, curvature=9)
    assert found.is_certified
    assert distances(found.network, wave, AXIS).max() <= found.error <= 0.02
    assert found.network.width <= 12  # the best broken line needs 9 or 10 pieces


def test_a_network_that_repeats_its_neurons_is_narrowed_to_the_distinct_ones():
    layer = plain.random_layer(np.random.default_rng(1), 3, 2, (2,))
    wide = ridgemc.Network(*(np.repeat(layer[key], 20, axis=0) for key in "acv"), "tanh")
    found = ridgemc.narrow(wide, inputs=SQUARE, error=1e-4)
    assert (found.network.width, found.is_certified, found.network.bias) == (3, True, None)
    assert distances(found.network, lambda x: values_of(wide, x), GRID).max() <= found.error


@pytest.mark.parametrize("metric", ["sup", "l2"])
def test_a_width_gives_that_many_neurons_and_their_error(metric):
    found = ridgemc.narrow(wave, "gelu", LINE, width=3, metric=metric)
    errors = distances(found.network, wave, AXIS)
    expected = errors.max() if metric == "sup" else np.sqrt(np.mean(errors**2))
    assert (found.network.width, found.reached) == (3, True)
    assert found.error == pytest.approx(expected, rel=0.03)


def test_complex_vectors_in_the_users_units_to_a_relative_error():
    def spiral(x):
        return 1e6 * np.exp(1j * np.outer(x[:, 0] - 2000, [0.1, 0.2]))

    years = {"kind": "box", "low": [1990], "high": [2010]}
    found = ridgemc.narrow(spiral, "sigmoid", years, error=0.01, relative=True)
    assert found.reached
    assert distances(found.network, spiral, 2000 + 10 * AXIS).max() <= 0.01001e6 * np.sqrt(2)


def test_the_rows_that_check_data_take_no_part_in_any_choice():
    x = np.random.default_rng(0).uniform(-1, 1, (500, 1))
    first = ridgemc.narrow({"x": x, "y": wave(x)}, "tanh", error=1e-3)
    assert (first.metric, first.reached, first.is_certified) == ("l2", True, False)
    assert "100 held-out rows" in first.checked_by
    for row in range(20):  # spoiling a held-out row must change the verdict and nothing else
        y = wave(x) + (np.arange(500) == row)
        other = ridgemc.narrow({"x": x, "y": y}, "tanh", error=1e-3)
        if np.array_equal(other.network.a, first.network.a):
            break
    assert np.array_equal(other.network.a, first.network.a)
    assert not other.reached
    assert other.error == pytest.approx(0.1, rel=0.05)


def test_an_error_below_the_noise_is_not_reached_and_the_best_is_returned():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1000, 1))
    found = ridgemc.narrow({"x": x, "y": wave(x) + rng.normal(0, 0.1, 1000)}, "tanh", error=0.01)
    assert not found.reached
    assert found.error == pytest.approx(0.1, rel=0.2)
    assert np.sqrt(np.mean(distances(found.network, wave, AXIS) ** 2)) < 0.03


def test_sampling_gives_up_early_on_an_error_that_is_far_out_of_reach():
    found = ridgemc.narrow(ridgemc.Gaussian(1), "relu", LINE, error=1e-9, method="sample")
    assert not found.reached
    assert found.network.width <= 2**16


@pytest.mark.parametrize("method", METHODS)
def test_every_method_stops_at_the_error(method):
    keys = {"error": 0.02, "method": method, "fit": {"count": 1000, "pool": 128}}
    found = ridgemc.narrow(ridgemc.Gaussian(1), "relu", LINE, **keys)
    assert (found.reached, found.is_certified) == (True, True)
    exact = distances(found.network, lambda x: abs(x) / np.sqrt(2 * np.pi), AXIS).max()
    assert exact <= found.error <= 0.02
    if method == "sample":
        drawn = ridgemc.sample(ridgemc.Gaussian(1), found.network.width, "relu")
        assert np.array_equal(found.network.a, drawn.a)


@pytest.mark.parametrize("level", [0, 3])
def test_a_constant_takes_one_neuron(level):
    found = ridgemc.narrow(lambda x: 0 * x[:, 0] + level, "tanh", LINE, error=1e-9)
    assert (found.network.width, found.reached) == (1, True)
    assert np.allclose(values_of(found.network, AXIS), level, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "either an error or a width"),
        ({"error": 0.1, "width": 4}, "either an error or a width"),
        ({"error": 0}, "error"),
        ({"width": 10**5}, "8,192"),
        ({"error": 0.1, "metric": "l1"}, "metric"),
        ({"error": 0.1, "method": "polished"}, "polish"),
        ({"error": 0.1, "curvature": 0.01}, "curvature"),
        ({"error": 0.1, "activation": None}, "activation"),
        ({"error": 0.1, "source": "f.py"}, "source"),
        ({"error": 0.1, "inputs": np.ones((100, 1))}, "too few rows"),
    ],
)
def test_bad_requests_are_refused(keys, message):
    with pytest.raises(ridgemc.InputError, match=message):
        ridgemc.narrow(**{"source": wave, "activation": "tanh", "inputs": LINE} | keys)


def test_the_command_writes_the_network_and_exits_1_if_it_misses(tmp_path, command):
    x = np.linspace(-1, 1, 300)
    np.savetxt(
        tmp_path / "t.csv", np.c_[x, np.sin(3 * x)], delimiter=",", header="x,y", comments=""
    )
    (tmp_path / "w.toml").write_text('activation = "tanh"\ntarget = { path = "t.csv", y = "y" }')
    printed = command("narrow", "w.toml", "--error", 0.01, "-o", "n.npz").stdout
    assert "relative: measured on 60 held-out rows" in printed
    assert distances(ridgemc.Network.load(tmp_path / "n.npz"), wave, AXIS).mean() < 0.01
    printed = command("narrow", "w.toml", "--error", 1e-18, "-o", "best.npz", status=1).stdout
    assert "was not reached" in printed
    assert distances(ridgemc.Network.load(tmp_path / "best.npz"), wave, AXIS).mean() < 1e-4


@pytest.mark.slow
def test_processes_give_the_same_network_as_threads():
    found = [
        ridgemc.narrow(lambda x: np.sin(3 * x.sum(axis=1)), "tanh", SQUARE, error=0.01, **where)
        for where in ({"workers": 1}, {"cluster": "local", "workers": 2})
    ]
    assert found[0].error == found[1].error
    assert np.array_equal(found[0].network.v, found[1].network.v)


def varied_call(seed):
    """A source, its values, a set, points that fill the set, and keywords."""
    rng = np.random.default_rng(seed)
    dim, kind = 1 + seed % 3, rng.choice(["box", "ball"])
    activation = rng.choice([name for name in plain.BETA if name != "cexp"])
    axis = np.linspace(-1, 1, [20001, 601, 81][dim - 1])
    x = np.stack(np.meshgrid(*[axis] * dim), axis=-1).reshape(-1, dim)
    if kind == "ball":
        x /= np.maximum(plain.norms(x), 1)[:, None]
    keys, w = {"error": rng.choice([0.1, 0.03, 0.01]), "seed": seed}, rng.normal(size=(dim, 2))
    if seed % 5 == 0:
        layer = plain.random_layer(rng, 100, dim, (2,), is_complex=seed % 2)
        source = ridgemc.Network(layer["a"] * 2, layer["c"], layer["v"] / 10, activation)
        return source, values_of(source, x), activation, {"kind": kind, "dim": dim}, x, keys
    if seed % 5 == 1:
        keys["method"] = rng.choice(["sample", "refit", "polish"])
        exact = plain.norms(x) / np.sqrt(2 * np.pi)
        return ridgemc.Gaussian(dim), exact, "relu", {"kind": kind, "dim": dim}, x, keys
    source = [
        lambda x: np.sin(x @ w).prod(axis=1),
        lambda x: 1 / (1 + 4 * plain.norms(x - 0.3 * w[:, 0]) ** 2),
        lambda x: abs(x @ w) ** 1.5,
    ][seed % 5 - 2]
    if seed % 5 == 2 and dim < 3 and activation != "relu2":
        keys["curvature"] = abs(w).sum(axis=1).max() ** 2
    return source, source(x), activation, {"kind": kind, "dim": dim}, x, keys


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(50))
def test_a_fine_grid_confirms_the_error(seed):
    source, exact, activation, inputs, x, keys = varied_call(seed)
    found = ridgemc.narrow(source, activation, inputs, **keys)
    worst = distances(found.network, lambda _: exact, x).max()
    print(f"{found.is_certified=}, {worst / found.error=:.4f}, {found.network.width=}")
    assert found.reached
    assert worst <= found.error * (1 if found.is_certified else 1.1)


@pytest.mark.slow
def test_a_trained_layer_is_thinned_on_its_own_inputs():
    folder = plain.WORKFLOWS / "digits"
    wide, x = ridgemc.Network.load(folder / "network.npz"), np.load(folder / "held_out.npy")
    keys = {"fit": np.load(folder / "training.npy"), "error": 0.1, "relative": True}
    found = ridgemc.narrow(wide, inputs=x, **keys)
    assert found.reached
    assert found.network.width <= 24
    assert np.linalg.norm(values_of(found.network, x) - wide(x)) <= 0.1 * np.linalg.norm(wide(x))


@pytest.mark.slow
def test_a_fit_of_data_is_not_stopped_by_its_error_on_the_rows_that_it_fits():
    x = np.random.default_rng(0).uniform(-1, 1, (150, 2))
    assert ridgemc.narrow({"x": x, "y": hill(x)}, "tanh", error=0.01, method="greedy").reached


@pytest.mark.parametrize(("metric", "norm"), [("sup", 1), ("l2", 17**-0.5)])
def test_a_relative_error_is_over_the_norm_on_the_set_whatever_is_fitted(metric, norm):
    keys = {"metric": metric, "fit": {"kind": "box", "radius": 1.5, "count": 500}, "width": 3}
    found = ridgemc.narrow(lambda x: x[:, 0] ** 8, "relu", LINE, **keys)
    assert found.relative_error == pytest.approx(found.error / norm, rel=0.03)


@pytest.mark.slow
def test_a_jump_is_not_hidden_behind_a_steep_neuron():
    found = ridgemc.narrow(lambda x: 1.0 * (x[:, 0] > 0.4), "tanh", LINE, error=0.2)
    assert not found.reached
    assert found.error > 0.45


def test_the_error_of_an_estimated_source_counts():
    flat = ridgemc.Density(ridgemc.Gaussian(2), lambda a, c: 0 * c + 1, estimate_draws=1024)
    found = ridgemc.narrow(flat, "relu", SQUARE, width=40, metric="l2", fit={"count": 500})
    errors = distances(found.network, lambda x: plain.norms(x) / np.sqrt(2 * np.pi), GRID)
    assert found.error >= np.sqrt(np.mean(errors**2))
    assert "for the estimate of the source" in found.checked_by


@pytest.mark.slow
def test_the_command_needs_no_count_and_checks_the_rounded_network(tmp_path, command):
    text = (
        'activation = "tanh"\ninputs.kind = "box"\nmeasure.kind = "atoms"\nmeasure.path = "w.npz"'
    )
    (tmp_path / "w.toml").write_text(text)
    wide = ridgemc.Network([[1.1], [1.1]], [0.3, 0.3], [0.1, 0.7], "tanh")
    wide.save(tmp_path / "w.npz")
    options = "--error", 1e-5, "--precision", "float16", "-o", "n.npz"
    printed = command("narrow", "w.toml", *options, status=1).stdout
    worst = distances(ridgemc.Network.load(tmp_path / "n.npz"), wide, AXIS).max()
    assert float(printed.split("error ")[1].split(",")[0]) == pytest.approx(worst, rel=0.02)


@pytest.mark.slow
def test_a_network_is_widened_where_rounding_spoils_it():
    keys = {"error": 0.01, "precision": "bfloat16", "fit": {"count": 500}}
    found = ridgemc.narrow(wave, "tanh", {"kind": "box", "low": [0], "high": [2]}, **keys)
    assert found.reached
    assert distances(found.network, wave, AXIS + 1).max() <= 0.01


@pytest.mark.parametrize("method", ["greedy", "polish"])
def test_few_noisy_rows_do_not_buy_a_wide_network_by_chance(method):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (300, 3))
    data = {"x": x, "y": 30 * x[:, 0] + 10 * x[:, 1] + 2 * rng.normal(size=300)}
    found = ridgemc.narrow(data, "tanh", error=2.6, method=method)
    assert found.reached
    assert found.network.width <= 12
