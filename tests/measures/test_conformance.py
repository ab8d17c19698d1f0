"""What every measure must satisfy, under every sampler."""

import numpy as np
import pytest

import plain
import ridgemc
import zoo
from ridgemc.measures.estimates import reference_of
from ridgemc.measures.sequence import Sequences
from ridgemc.networks.activations import as_activation
from ridgemc.sampling import SAMPLERS
from ridgemc.sampling.streams import Stream

pytestmark = pytest.mark.parametrize("name", list(zoo.BUILDERS))
DRAWS = 2**15


def weights_of(space):
    return 1 if space.weights is None else space.weights


def inputs_of(measure):
    size = 0.6 if measure.inputs.weights is None or measure.inputs.grid is None else 8
    return np.random.default_rng(0).uniform(-size, size, (4, measure.inputs.dim))


def terms(measure, activation, x, sampler="iid", trial=0, count=DRAWS):
    """w_j β_j(x) for every draw, by plain NumPy: (draws, inputs, outputs)."""
    a, c, w = Sequences(measure, SAMPLERS[sampler], Stream(11)).first(trial, count)
    return plain.BETA[activation](a @ x.T + c[:, None])[:, :, None] * w[:, None]


def within_five_errors(samples, expected, slack=0.0):
    error = samples.std(axis=0, ddof=1) / len(samples) ** 0.5
    return bool((abs(samples.mean(axis=0) - expected) <= 5 * (error + slack) + 1e-12).all())


def reference_with_slack(measure, activation, x):
    values, error = reference_of(measure, x, as_activation(activation))
    error = np.reshape(error, (-1, 1)) / np.sqrt(weights_of(measure.outputs))
    return values, error + measure.moments.scale_error * abs(values)


@pytest.mark.parametrize("sampler", list(SAMPLERS))
def test_draws_are_unbiased(name, sampler):
    measure, activation, _ = zoo.example(name)
    measure = measure if SAMPLERS[sampler].is_independent else measure.for_qmc()
    x = inputs_of(measure)
    means = np.array([terms(measure, activation, x, sampler, t, 1024).mean(0) for t in range(128)])
    reference, slack = reference_with_slack(measure, activation, x)
    assert within_five_errors(means, reference, slack)
    assert not within_five_errors(means * 1.25, reference, slack)


def test_weights_and_moments(name):
    measure = zoo.example(name).measure
    a, c, w = Sequences(measure, SAMPLERS["iid"], Stream(12)).first(0, DRAWS)
    lengths = plain.norms(w, weights_of(measure.outputs))
    sizes = plain.norms(a, 1 / weights_of(measure.inputs)) ** 2 + c**2
    if measure.law == "polar":
        np.testing.assert_allclose(lengths / measure.total_variation, 1, rtol=1e-12)
    found = np.c_[lengths, lengths**2, lengths**2 * sizes] / measure.moments[:3]
    assert within_five_errors(found, 1, slack=0.002)


def test_a_neuron_does_not_depend_on_the_width(name):
    sequences = Sequences(zoo.example(name).measure, SAMPLERS["iid"], Stream(13))
    for few, many in zip(sequences.first(0, 3), sequences.first(0, 3000), strict=True):
        np.testing.assert_allclose(few, many[:3], rtol=1e-14)


def test_the_mean_squared_error_is_the_variance_over_the_width(name, tmp_path):
    measure, activation, _ = zoo.example(name)
    workflow = zoo.workflow(name, trials=400, widths=[1, 7, 64], random_signs=True)
    results = ridgemc.run(workflow, tmp_path / "s")
    ridgemc.export(tmp_path / "s", 1, workflow=workflow, inputs=tmp_path / "x.npz")
    x, f = plain.arrays_of(tmp_path / "x.npz").values()
    f = f.reshape(len(x), -1) - (0 if measure.bias is None else measure.bias)
    weights = weights_of(measure.outputs)
    energies = (abs(terms(measure, activation, x)) ** 2 * weights).sum(axis=2).mean(axis=1)
    variance = energies.mean() - np.mean(plain.norms(f, weights) ** 2)
    slack = energies.std() / DRAWS**0.5
    assert within_five_errors((results.l2_error**2 * results.width).values, variance, slack)

    mean = results.mean("trial")
    assert (mean.sup_error < mean.sign_bound).all()
    assert (
        results.bound.isnull().all()
        if activation == "cexp"
        else (mean.sign_bound < mean.bound).all()
    )


@pytest.mark.parametrize("sampler", list(SAMPLERS))
def test_an_export_has_its_stored_errors_and_reads_back_with_the_same_norms(
    name, sampler, tmp_path
):
    workflow = zoo.workflow(name, widths=[1, 7, 1000], sampler=sampler)
    results = ridgemc.run(workflow, tmp_path / "s")
    paths = {"output": tmp_path / "net.npz", "inputs": tmp_path / "x.npz"}
    for width in (1, 7, 1000):
        ridgemc.export(tmp_path / "s", width, trial=1, workflow=workflow, **paths)
        arrays, given = map(plain.arrays_of, paths.values())
        sup, l2, scale = plain.errors(arrays, given["x"], given["reference"])
        stored = results.sel(trial=1, width=width)
        assert len(arrays["a"]) == width
        assert max(abs(sup - stored.sup_error), abs(l2 - stored.l2_error)) <= 2.2e-13 * scale
        weights = arrays.get("output_weights", 1)
        assert plain.norms(arrays["v"], weights).sum() == pytest.approx(stored.weight_norm.item())
    assert plain.norms(given["reference"], weights).max() == pytest.approx(
        results.reference_sup.item()
    )

    as_atoms = {"kind": "atoms", "path": paths["output"]}
    again = ridgemc.run(zoo.workflow(name, measure=as_atoms, inputs=given["x"]))
    values, _ = plain.evaluate(arrays, given["x"])
    assert again.reference_sup.item() == pytest.approx(plain.norms(values, weights).max())
    assert again.total_variation <= stored.weight_norm * (1 + 1e-12)
    assert ridgemc.Atoms(**ridgemc.Network.load(paths["output"]).layer._asdict()).inputs.same_as(
        zoo.example(name).measure.inputs
    )


def test_the_gradient_is_the_slope_of_the_reference(name):
    measure, activation, _ = zoo.example(name)
    beta, x, rng = as_activation(activation), inputs_of(measure), np.random.default_rng(1)
    covectors = rng.normal(size=(len(x), measure.outputs.dim, 2)) @ [1, 1j]
    if measure.reference(x, beta) is None:
        with pytest.raises(ridgemc.InputError, match="no derivative"):
            measure.reference_gradient(x, beta, covectors)
        return
    step = 1e-6 * rng.normal(size=x.shape)
    change = measure.reference(x + step, beta).values - measure.reference(x - step, beta).values
    slopes = (measure.reference_gradient(x, beta, covectors) * step).sum(axis=1)
    np.testing.assert_allclose(slopes, (change * covectors).real.sum(axis=1) / 2, rtol=1e-4)
