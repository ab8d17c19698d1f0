"""Kernel models and MLPs against scikit-learn's own predictions, and the orthogonal sampler."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, NuSVR

import ridgemc
from ridgemc.sampling.orthogonal import Orthogonal
from ridgemc.sampling.streams import Stream

RAW = np.random.default_rng(0).normal(size=(60, 3))
Y = np.column_stack([np.sin(RAW[:, 0]) + RAW[:, 1] + 5, np.cos(RAW[:, 2])])
UNITS = RAW * [10, 0.01, 1] + [2000, 0, -3]


def process(kernel, **keys):
    return GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None, **keys)


MODELS = {  # with the columns of Y that it learns
    "ridge": (KernelRidge(kernel="rbf"), 0),
    "laplacian": (KernelRidge(kernel="laplacian", gamma=0.3), [0, 1]),
    "ridge of a Matérn": (KernelRidge(kernel=Matern(2, nu=0.8)), [0]),
    "svr": (SVR(), 0),
    "svr with no support": (SVR(epsilon=100), 0),
    "nu": (NuSVR(gamma="auto"), 1),
    "default process": (process(None), [0]),
    "process": (process(2 * RBF([1, 2, 3]) + WhiteKernel() + 0.5, normalize_y=True), [0, 1]),
    "rough process": (process(Matern(nu=0.5) * 3 + Matern([1, 2, 3], nu=2.5)), 0),
    "smooth process": (process(Matern(nu=np.inf) + Matern(nu=1.5), normalize_y=True), 1),
    "mlp": (MLPRegressor(hidden_layer_sizes=7, max_iter=3, random_state=0), 0),
    "logistic": (MLPRegressor(hidden_layer_sizes=2, activation="logistic", max_iter=3), [0, 1]),
}


def fitted(model, x, y):
    with warnings.catch_warnings(action="ignore"):
        return model.fit(x, y)


def integral(measure, x):
    values = measure.reference(x, measure.activation).values
    values = values[:, 0] if measure.scalar else values
    return values + (0 if measure.bias is None else measure.bias)


@pytest.mark.parametrize("is_scaled", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_integral_and_the_mean_network_are_the_models_predictions(name, is_scaled):
    model, columns = MODELS[name]
    steps = StandardScaler(with_std=False), "passthrough", StandardScaler(), model
    model, x = (make_pipeline(*steps), UNITS) if is_scaled else (model, RAW)
    measure = ridgemc.from_sklearn(fitted(model, x[:40], Y[:40, columns]))
    x, expected = x[30:], model.predict(x[30:])  # some of them are centres
    np.testing.assert_allclose(integral(measure, x), expected, rtol=0, atol=1e-11)
    values = np.array([ridgemc.sample(measure, 2048, seed=seed)(x) for seed in range(30)])
    assert values.dtype == float
    assert (abs(values.mean(axis=0) - expected) <= 5 * stats.sem(values) + 1e-11).all()


def test_a_classifier_gives_its_logits_and_sparse_rows_are_read():
    model = fitted(MLPClassifier(5, max_iter=3), RAW, np.arange(60) % 3)
    odds = np.exp(integral(ridgemc.from_sklearn(model), RAW))
    np.testing.assert_allclose(odds / odds.sum(axis=1)[:, None], model.predict_proba(RAW))
    model = SVR().fit(sparse.csr_matrix(RAW), Y[:, 0])
    np.testing.assert_allclose(integral(ridgemc.from_sklearn(model), RAW), model.predict(RAW))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KernelRidge(), "kernel linear"),
        (SVR(kernel="poly"), "kernel poly"),
        (SVC(), "SVC cannot"),
        (process(RBF() + DotProduct()), "DotProduct"),
        (process(RBF() * Matern()), "product of kernels"),
        (make_pipeline(PCA(), SVR()), "step PCA"),
        (MLPRegressor(hidden_layer_sizes=[3, 3], max_iter=1), "2 hidden layers"),
    ],
)
def test_what_cannot_be_represented_is_refused_by_name(model, message):
    with pytest.raises(ridgemc.InputError, match=message):
        ridgemc.from_sklearn(fitted(model, RAW, np.arange(60) % 2))


def test_mistakes_lead_to_the_fix():
    keys = {"inputs": RAW, "trials": 1, "widths": [1], "activation": "cos"}
    with pytest.raises(ridgemc.InputError, match="not fitted yet"):
        ridgemc.from_sklearn(SVR())
    with pytest.raises(ridgemc.InputError, match="from_sklearn"):
        ridgemc.Workflow(measure=SVR(), **keys)
    with pytest.raises(ridgemc.InputError, match="pass it as `target`"):
        ridgemc.Workflow(measure=np.sin, **keys)


def test_a_model_brings_its_activation_and_is_narrowed_with_a_proof():
    model = make_pipeline(StandardScaler(), SVR()).fit(UNITS[:, :2], Y[:, 0])
    measure, box = ridgemc.from_sklearn(model), {"low": [1990, -0.01], "high": [2010, 0.01]}
    found = ridgemc.narrow(measure, inputs={"kind": "box"} | box, error=0.02)
    x = np.random.default_rng(1).uniform(*box.values(), (5000, 2))
    assert (found.is_certified, found.network.activation.name) == (True, "cos")
    assert abs(found.network(x) - model.predict(x)).max() <= found.error <= 0.02
    sweep = {"activation": ["cos", "cexp"], "sampler": ["iid", "sobol", "orthogonal"]}
    keys = {"measure": 2 * measure, "inputs": x[:50].tolist(), "trials": 3, "widths": [16, 4096]}
    errors = ridgemc.run(ridgemc.Workflow(**keys, sweep=sweep)).l2_error.mean("trial")
    assert (errors.sel(width=4096) < errors.sel(width=16) / 4).all()
    assert ridgemc.Workflow(**keys).resolved()["activation"] == "cos"


def test_heavy_tailed_kernels_have_no_lipschitz_bound(tmp_path):
    np.savez(tmp_path / "m.npz", centres=RAW, coefficients=Y[:, 0] * 1j)
    measure = {"kind": "fourier", "path": "m.npz", "length_scale": [1, 2, 3]}
    kernels = [{}, {"kernel": "Laplace"}, *({"kernel": "matern", "nu": nu} for nu in (1, 4))]
    keys = {"activation": "cos", "inputs": RAW, "trials": 4, "widths": [4096]}
    sweep = [{"measure": each} for each in kernels]
    results = ridgemc.run(ridgemc.Workflow(tmp_path, measure=measure, sweep=sweep, **keys))
    assert np.isnan(results.bound.values.ravel()).tolist() == [False, True, True, False]
    assert (results.l2_error < 0.1 * results.reference_l2).all()


def test_orthogonal_directions_are_orthogonal_normal_and_nested():
    rows = Orthogonal(Stream(0), 0, 5003).normals(5)
    for group in (rows[:5], rows[5000:]):
        gram = group @ group.T
        np.testing.assert_allclose(gram, np.diag(gram.diagonal()), atol=1e-13)
    np.testing.assert_allclose(Orthogonal(Stream(0), 0, 7).normals(5), rows[:7], atol=1e-14)
    for place in range(5):  # each place in a group has the law, which QR's own signs would spoil
        assert stats.kstest(rows[place::5, place], "norm").pvalue > 1e-4
        assert stats.kstest((rows[place::5] ** 2).sum(axis=1), stats.chi2(5).cdf).pvalue > 1e-4


def test_columns_in_another_order_than_the_models_are_refused():
    frame = pd.DataFrame(RAW, columns=["a", "b", "c"])
    measure = ridgemc.from_sklearn(make_pipeline(StandardScaler(), SVR()).fit(frame, Y[:, 0]))
    keys = {"measure": -measure, "trials": 1, "widths": [2], "method": "refit"}
    ridgemc.plan(ridgemc.Workflow(inputs=frame[:20], fit=frame[20:][["b", "a", "c"]], **keys))
    for inputs, fit in (
        (frame[["b", "a", "c"]][:20], frame[20:]),
        (RAW[:20], frame[["c", "b", "a"]][20:]),
    ):
        with pytest.raises(ridgemc.InputError, match="the model takes a, b, c"):
            ridgemc.plan(ridgemc.Workflow(inputs=inputs, fit=fit, **keys))
