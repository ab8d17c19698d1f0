"""A store tells Python objects apart by all that is in them, and knows them in a new process."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import zarr

import ridgemc
import zoo
from live_runs import contents
from ridgemc import Activation, Atoms, Density, Gaussian
from ridgemc.measures import Convolution, Dirichlet, Fourier, Hinge, Ridgelet

FAR = 4.0  # no neuron among the first draws lies beyond this


def run(store, trials, measure, activation="relu"):
    keys = {"widths": [8], "inputs": zoo.BOX, "trials": trials}
    return ridgemc.run(ridgemc.Workflow(measure=measure, activation=activation, **keys), store)


def density(gamma=lambda a, c: np.cos(a[:, :2]), **keys):
    return Density(Gaussian(2), gamma, **{"estimate_draws": 1024} | keys)


def tail(height):
    return lambda a, c: np.where(a[:, 0] > FAR, height, 1.0)


class Tail:
    def __init__(self, height):
        self.heights = {"far": np.array([height])}

    def gamma(self, a, c):
        return tail(self.heights["far"])(a, c)


def with_a_rare_atom(weight):
    return Atoms([[1, 0], [0, 1]], [0, -9], [1, weight])


CHANGES = {
    "output weights": lambda n: density(output_weights=[1, n]),
    "input weights": lambda n: density(input_weights=[1, n]),
    "draws": lambda n: density(estimate_draws=1024 * n),
    "bound": lambda n: density(bound=2 * n, law="base"),
    "closure": lambda n: density(tail(n)),
    "default": lambda n: density(lambda a, c, height=n: tail(height)(a, c)),
    "constant": lambda n: density(eval(f"lambda a, c: np.where(a[:, 0] > FAR, {n}, 1)")),
    "attribute": lambda n: density(Tail(n).gamma),
    "bias": lambda n: zoo.atoms(bias=n),
    "rare atom": lambda n: with_a_rare_atom(n * 1e-9),
    "rare term": lambda n: Gaussian(2) + 1e-9 * Gaussian(2, scale=n),
    "factor": lambda n: Gaussian(2) + n * 1e-9 * Gaussian(2),
    "hinge": lambda n: Hinge(zoo.atoms(bias=n)),
    "part": lambda n: density(tail(n)).split()[0],
    "ridgelet": lambda n: Ridgelet(3, alpha=1 + n * 1e-9),
    "convolution": lambda n: Convolution([1, 2], [1, n * 1e-9]),
    "dirichlet": lambda n: Dirichlet(4, ["mean", "function"][n - 1]),
}
OTHER_CHANGES = {
    "fourier": lambda n: (Fourier([[0], [1]], [1, n * 1e-9], 1), "cexp"),
    "activation": lambda n: (zoo.atoms(), lambda u: np.minimum(u, 50 * n)),
    "lipschitz": lambda n: (zoo.atoms(), Activation("mine", np.tanh, lipschitz=n)),
}


@pytest.mark.parametrize("name", [*CHANGES, *OTHER_CHANGES])
def test_a_change_that_the_first_draws_hide_is_refused(name, tmp_path):
    build = OTHER_CHANGES.get(name) or (lambda n: (CHANGES[name](n),))
    run(tmp_path, 1, *build(1))
    assert run(tmp_path, 2, *build(1)).sizes["trial"] == 2
    before = contents(tmp_path)
    with pytest.raises(
        ridgemc.InputError, match=r"different study: (measure|activation)\S* has changed"
    ):
        run(tmp_path, 3, *build(2))
    assert contents(tmp_path) == before


def test_a_global_that_a_function_reads_is_named(tmp_path, monkeypatch):
    measure = density(tail(2))
    run(tmp_path, 1, measure)
    monkeypatch.setitem(globals(), "FAR", 5.0)
    with pytest.raises(ridgemc.InputError, match=r"measure\.gamma\.FAR has changed"):
        run(tmp_path, 2, measure)


def through_a_dict_with_a_counter(height):
    state = {"height": height, "calls": 0}

    def gamma(a, c):
        state["calls"] += 1
        return tail(dict(state)["height"])(a, c)

    return gamma


def through_the_environment(height):
    os.environ["RIDGEMC_TEST_HEIGHT"] = str(height)
    return lambda a, c: np.where(a[:, 0] > 3, float(os.getenv("RIDGEMC_TEST_HEIGHT")), 1)


def through_a_ufunc(height):
    ufunc = np.frompyfunc(lambda t: height if t > 3 else 1, 1, 1)
    return lambda a, c: ufunc(a[:, 0]).astype(float)


@pytest.mark.parametrize(
    "gamma_for", [through_a_dict_with_a_counter, through_the_environment, through_a_ufunc]
)
def test_a_change_that_reaches_gamma_by_a_detour_is_refused(gamma_for, tmp_path, monkeypatch):
    monkeypatch.setenv("RIDGEMC_TEST_HEIGHT", "")
    for trials in (1, 2):
        run(tmp_path, trials, density(gamma_for(2)))
    with pytest.raises(ridgemc.InputError, match="different study"):
        run(tmp_path, 3, density(gamma_for(5)))


def test_only_the_settings_that_a_function_reads_count(tmp_path, monkeypatch):
    def measure(trials, frequency):
        args, table = SimpleNamespace(trials=trials, k=frequency), {"trials": trials, "k": 2}
        monkeypatch.setitem(globals(), "T", trials)
        return density(lambda a, c: np.cos(args.k * table["k"] * table.get("k") * a.T[0]))

    for trials in (1, 2):
        run(tmp_path, trials, measure(trials, 1))
    with pytest.raises(ridgemc.InputError, match=r"gamma\.args\.k has changed"):
        run(tmp_path, 2, measure(2, 3))


def test_another_reference_stops_a_run_before_its_errors_are_stored(tmp_path):
    before = run(tmp_path, 1, Gaussian(2))
    zarr.open_array(tmp_path / "reference_l2")[...] = 1.01 * before.reference_l2.item()
    with pytest.raises(ridgemc.RunError, match="the study has changed"):
        run(tmp_path, 2, Gaussian(2))
    assert ridgemc.open(tmp_path).l2_error[1].isnull()


def test_counters_and_caches_are_no_change(tmp_path):
    calls, cache = [], {}

    def gamma(a, c):
        calls.append(len(c))
        return cache.setdefault(len(c), np.ones(len(c)))

    for trials in (1, 2, 3):
        assert run(tmp_path, trials, density(gamma)).sizes["trial"] == trials


SCRIPT = """
import dataclasses, functools, logging, sys, threading
import numba, numpy as np, ridgemc
from scipy import interpolate, stats
import settings

{padding}
grid = np.linspace(-9, 9, 19)
spline = interpolate.UnivariateSpline(grid, np.cos(grid))
archive = np.load("archive.npz")
nearest = interpolate.NearestNDInterpolator(np.c_[grid, grid], grid)
law, lock, log = stats.norm(0, 2), threading.Lock(), logging.getLogger("mine")
NAMES = {{"one", "two", "three"}}

@numba.njit
def compiled(u):
    return u * u

@functools.lru_cache
def table():
    return np.load("table.npy")

@dataclasses.dataclass
class Gamma:
    height: float

    def __call__(self, a, c):
        with lock:
            log.debug(archive["word"])
        far = (a[:, 0] > 4) * (settings.FAR + table()[0])
        near = self.height * spline(a[:, 0]) * law.pdf(c) + nearest(a)
        return near + far + compiled(c) + len(NAMES)

measure = ridgemc.Density(ridgemc.Gaussian(2), Gamma(2), estimate_draws=1024)
activation = functools.partial(np.logaddexp, 0)
keys = dict(widths=[4], trials=int(sys.argv[1]), inputs=dict(kind="box", count=3))
ridgemc.run(ridgemc.Workflow(measure=measure, activation=activation, **keys), "s.zarr")
"""


@pytest.mark.slow
def test_a_new_process_resumes_until_a_module_or_a_file_changes(tmp_path):
    np.savez(tmp_path / "archive.npz", word="called")

    def outcome(trials, padding="", far=1, entry=1):
        (tmp_path / "script.py").write_text(SCRIPT.format(padding=padding))
        (tmp_path / "settings.py").write_text(f"FAR = {far}\nUNUSED = {trials}")
        np.save(tmp_path / "table.npy", [entry])
        line = [sys.executable, "-B", "script.py", str(trials)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True).stderr

    assert outcome(1) == outcome(2, padding="# a comment\n\nunused = 1") == ""
    assert "settings.FAR has changed" in outcome(3, far=2)
    assert "contents of table.npy have changed" in outcome(3, entry=2)


def test_what_a_factory_loads_is_part_of_the_study(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pathlib, numpy, ridgemc\n"
        "def make():\n"
        "    arrays = numpy.load(pathlib.Path(__file__).with_name(f'layer{1}.npz'))\n"
        "    return ridgemc.Atoms(arrays['a'], arrays['c'], arrays['v'])\n"
    )
    keys = {"measure": {"kind": "python", "factory": "mine.py:make"}, "activation": "relu"}
    workflow = ridgemc.Workflow(tmp_path, widths=[4], trials=1, inputs=zoo.BOX, **keys)
    np.savez(tmp_path / "layer1.npz", a=[[1], [2]], c=[0, -9], v=[1, 1e-9])
    ridgemc.run(workflow, tmp_path / "s")
    with pytest.raises(ridgemc.InputError, match="the study reads it"):
        ridgemc.export(tmp_path / "s", 4, workflow=workflow, output=tmp_path / "layer1.npz")
    np.savez(tmp_path / "layer1.npz", a=[[1], [2]], c=[0, -9], v=[1, 2e-9])
    with pytest.raises(ridgemc.InputError, match="different study"):
        ridgemc.run(workflow, tmp_path / "s")


def test_what_a_factory_imports_when_it_is_called_is_part_of_the_study(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import ridgemc\n"
        "def make():\n"
        "    import late_settings\n"
        "    return ridgemc.Atoms([[1]], [9], [late_settings.V])\n"
    )
    keys = {"measure": {"kind": "python", "factory": "mine.py:make"}, "activation": "relu"}
    workflow = ridgemc.Workflow(tmp_path, widths=[4], trials=1, inputs=zoo.BOX, **keys)
    (tmp_path / "late_settings.py").write_text("V = 1")
    assert ridgemc.run(workflow, tmp_path / "s").total_variation == 1
    (tmp_path / "late_settings.py").write_text("V = 2.5")
    assert ridgemc.run(workflow).total_variation == 2.5
    with pytest.raises(ridgemc.InputError, match=r"late_settings\.py have changed"):
        ridgemc.run(workflow, tmp_path / "s")
