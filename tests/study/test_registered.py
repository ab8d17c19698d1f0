"""Methods, metrics and samplers from outside the package, and stores that predate them."""

import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import xarray as xr

import plain
import ridgemc
import toys
from live_runs import assert_same_bits
from ridgemc.common.spec import Spec
from ridgemc.methods import METHODS
from ridgemc.metrics import METRICS
from ridgemc.sampling import SAMPLERS
from ridgemc.store.variables import CELL, Variable

TESTS = Path(__file__).parents[1]
PLAIN = {
    "trials": 3,
    "widths": [4, 32, 256],
    "activation": "relu",
    "measure": {"kind": "gaussian", "dim": 2, "bias_std": 1},
    "inputs": {"kind": "box", "count": 20_000},
}
TOYS = PLAIN | {"method": "shrunk", "shrinkage": 3, "sampler": "lattice", "mean_error": True}


@pytest.fixture
def registered(registries, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=":")
    for name, kind in toys.ALL.items():
        ridgemc.register(name, kind)


def interrupt_midway(share):
    if share > 0:
        raise KeyboardInterrupt


@pytest.mark.parametrize("cluster", ["threads", "local"])
def test_toys_run_resume_report_and_export(registered, cluster, tmp_path, command):
    workflow, store = ridgemc.Workflow(**TOYS, halve_below=0.1), tmp_path / "s.zarr"
    with pytest.raises(KeyboardInterrupt):
        ridgemc.run(workflow, store, workers=1, progress=interrupt_midway)
    assert "missing  3 of 3" in command("status", store, status=1).stdout
    results = ridgemc.run(workflow, store, cluster=cluster)
    assert_same_bits(ridgemc.open(store), ridgemc.run(workflow))
    assert results.bound.isnull().all()

    network = ridgemc.export(store, 32, trial=2, inputs=tmp_path / "x.npz")
    x, f = plain.arrays_of(tmp_path / "x.npz").values()
    cell = results.sel(trial=2, width=32)
    np.testing.assert_allclose(network.v, 1 / 35)
    assert cell.l1_error == pytest.approx(
        abs(plain.BETA["relu"](x @ network.a.T + network.c) @ network.v - f).mean()
    )
    assert cell.halvings == np.ceil(np.log2(abs(network.c).max() / 0.1))

    # In a process where nothing is registered.
    printed = command(
        "report", store, "--metric", "l1_error", "--target", 0.02, "--html", "p.html"
    ).stdout
    assert "l1_error is the mean of the error's norm" in printed
    assert "Width needed for l1_error 0.02" in printed
    assert "The L¹ error" in (tmp_path / "p.html").read_text("utf-8")
    command("plot", store, "--metric", "l1_error", "--relative", "-o", "f.svg")


def test_toys_mix_with_all_that_is_built_in(registered):
    sweep = {"method": list(METHODS), "sampler": list(SAMPLERS), "mean_error": [False, True]}
    keys = {"inputs": {"kind": "box", "count": 30}, "widths": [5], "trials": 1, "sweep": sweep}
    fit = {"count": 200, "pool": 64}
    results = ridgemc.run(ridgemc.Workflow(**PLAIN | keys, fit=fit, search_sup=True, halve_below=1))
    assert results.l1_error.sel(mean_error=False).isnull().all()
    asked = results.sel(mean_error=True)
    assert ((asked.l1_error < asked.l2_error) & (asked.sup_error <= asked.sup_searched)).all()
    assert asked.halvings.notnull().all()


SCRIPT = """
{toys}
import sys, ridgemc

if __name__ == "__main__":
    for name, kind in ALL.items():
        ridgemc.register(name, kind)
    keys = {keys} | dict(trials=int(sys.argv[1]), halve_below=1)
    ridgemc.run(ridgemc.Workflow(**keys), "s.zarr", cluster=sys.argv[2], workers=1)
"""


@pytest.mark.slow
def test_classes_in_a_script_reach_workers_and_are_known_again(tmp_path):
    def outcome(source, *arguments):
        (tmp_path / "script.py").write_text(SCRIPT.format(toys=source, keys=TOYS), "utf-8")
        line = [sys.executable, "script.py", *arguments]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True).stderr

    source = Path(toys.__file__).read_text("utf-8")
    assert outcome(source, "1", "local") == outcome(source, "2", "threads") == ""
    assert "shrunk.network has changed" in outcome(
        source.replace("(width + self", "(width - self"), "3", "threads"
    )


def test_progress_and_the_plan_stay_honest_about_work_that_turns_up(registered):
    def run_with(limit):
        workflow, shares = ridgemc.Workflow(**PLAIN | {"trials": 1}, halve_below=limit), []
        ridgemc.run(workflow, progress=shares.append)
        return ridgemc.plan(workflow), shares

    (plan, shares), (same_plan, few_shares) = run_with(1e-12), run_with(100)
    assert plan.open_ended == same_plan.open_ended == ["halvings"]
    assert ridgemc.plan(ridgemc.Workflow(**PLAIN, search_sup=True)).open_ended == []
    assert len(shares) > 40 + len(few_shares) / 2
    assert all(earlier <= later for earlier, later in pairwise(shares))
    assert len(set(shares)) > 20  # it moves on, and has not stuck just short of the end
    assert shares[-1] == 1


class Everywhere(toys.MeanError):
    """A key and a variable that every case has, as a later version might add."""

    class Keys(Spec):
        power: float = 1.0

    variables: ClassVar = {"later": Variable(CELL, "a later variable")}

    @classmethod
    def applies(cls, keys, is_independent):
        return True

    def finalise(self, total, widths):
        return {"later": total["sum"] ** self.keys.power}


def test_a_released_store_grows_after_a_key_and_a_variable_are_added(registries, tmp_path):
    store = shutil.copytree(TESTS / "store" / "format_1_no_sweep.zarr", tmp_path / "s.zarr")
    keys = {"seed": 2, "trials": 3, "widths": [4, 32], "activation": "relu", "fit": {"count": 100}}
    keys |= {"measure": {"kind": "gaussian", "dim": 12, "bias_std": 0.5}}
    keys |= {"inputs": {"kind": "box", "count": 10}}
    ridgemc.register("everywhere", Everywhere)
    before = ridgemc.open(store)
    assert ridgemc.export(store, 32).width == 32
    with pytest.raises(ridgemc.InputError, match="power is 2"):
        ridgemc.run(ridgemc.Workflow(**keys, power=2), store)
    for trials in (3, 5):
        workflow = ridgemc.Workflow(**keys | {"trials": trials})
        xr.testing.assert_allclose(ridgemc.run(workflow, store), ridgemc.run(workflow), rtol=1e-12)
    after = ridgemc.open(store)
    assert after.later.notnull().all()
    xr.testing.assert_allclose(after.l2_error[:3], before.l2_error, rtol=1e-12)
    del METRICS["everywhere"]
    xr.testing.assert_identical(ridgemc.open(store), after)


def test_a_class_that_is_merely_registered_leaves_no_trace_in_a_store(registered):
    assert not {"shrinkage", "mean_error"} & set(ridgemc.Workflow(**PLAIN).resolved())


class Clashing(toys.MeanError):
    class Keys(Spec):
        search_sup: int = 0


class Misspelt(toys.MeanError):
    variables: ClassVar = {"l1_error": Variable(CELL, "", {"reference": "reference_12"})}


class Restarting(toys.Lattice):
    def points(self, stream, rows, columns):
        return stream.generator().random((len(rows), len(columns)))


class Transposed(toys.Lattice):
    def points(self, stream, rows, columns):
        return super().points(stream, rows, columns).T


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("greedy", toys.Shrunk, "ridgemc's own Greedy"),
        ("My Method", toys.Shrunk, "one word in lower case"),
        ("thing", dict, "must be a subclass"),
        ("clashing", Clashing, "'search_sup' is taken"),
        ("misspelt", Misspelt, "the reference of l1_error must be one of"),
        ("restarting", Restarting, "the same points for other rows"),
        ("transposed", Transposed, "must return an array"),
    ],
)
def test_what_cannot_be_registered_is_refused(registries, name, kind, message):
    with pytest.raises(ridgemc.InputError, match=message):
        ridgemc.register(name, kind)


def test_an_unregistered_name_is_refused():
    with pytest.raises(
        ridgemc.InputError, match="method: 'gredy' is unknown; did you mean 'greedy'"
    ):
        ridgemc.Workflow(**PLAIN, method="gredy")


class InPlace(toys.MeanError):
    def chunk(self, errors):
        return {"sum": np.sqrt(errors.squares, out=errors.squares).sum(axis=1)}


class WithoutTrials(toys.MeanError):
    def finalise(self, total, widths):
        return {"l1_error": total["sum"].mean(axis=0)}


class Undeclared(toys.MeanError):
    def finalise(self, total, widths):
        return {"l2_error": total["sum"]}


class OneWidth(toys.Halvings):
    def rounds(self, networks, widths, total):
        return {"halvings": np.array((yield [toys.Work("look", self.largest, (networks, 4), 0)]))}


class TooWide(toys.Shrunk):
    def network(self, trial, width):
        return super().network(trial, 2 * width)


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("mean_error", InPlace, "read-only"),
        ("mean_error", WithoutTrials, "WithoutTrials: l1_error must have the shape"),
        ("mean_error", Undeclared, "'l2_error', which is not among its variables"),
        ("halvings", OneWidth, "OneWidth: halvings must have the shape"),
        ("shrunk", TooWide, "TooWide.network: at width 4"),
    ],
)
def test_a_slip_in_a_class_stops_the_run_before_it_gives_numbers(registered, name, kind, message):
    ridgemc.register(name, kind)
    with pytest.raises(ridgemc.RunError, match=message):
        ridgemc.run(ridgemc.Workflow(**TOYS, halve_below=0.1))
