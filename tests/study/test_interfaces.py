"""The commands and the Python functions, used as the manual says."""

import logging
import signal
import subprocess
import sys
import warnings

import dask
import numpy as np
import pytest
import xarray as xr
import zarr
from threadpoolctl import threadpool_info

import plain
import ridgemc
import zoo
from ridgemc.sampling.streams import Stream

READY = sorted(path.stem for path in plain.WORKFLOWS.glob("*.toml"))


def test_a_study_from_copy_to_export(tmp_path, command):
    assert [line.split()[0] for line in command("init").stdout.splitlines()] == READY
    command("init", "relu")
    assert "tasks" in command("plan", "relu.toml").stdout
    assert "slope" in command("run", "relu.toml").stdout
    with warnings.catch_warnings(action="error"):
        stored = xr.open_zarr(tmp_path / "relu.zarr").load()
    xr.testing.assert_equal(stored, ridgemc.run(tmp_path / "relu.toml"))
    assert stored.mean("trial").sup_error.dims == ("measure_dim", "width")

    export = [
        "export",
        "relu.zarr",
        "--width",
        64,
        "--trial",
        3,
        "-o",
        "n.npz",
        "--inputs",
        "x.npz",
    ]
    assert "--case measure_dim=VALUE" in command(*export, status=2).stderr
    command(*export, "--case", "measure_dim=1e4")
    network, given = plain.arrays_of(tmp_path / "n.npz"), plain.arrays_of(tmp_path / "x.npz")
    reference = np.sqrt(given["x"] ** 2 @ np.arange(1, 10_001.0) ** -2 / (2 * np.pi))
    sup, l2, scale = plain.errors(network, given["x"], reference)
    cell = stored.sel(measure_dim=10_000, trial=3, width=64)
    assert max(abs(sup - cell.sup_error), abs(l2 - cell.l2_error)) < 2.2e-13 * scale


def test_init_never_overwrites(tmp_path, command):
    (tmp_path / "digits.toml").write_text("mine")
    assert "exists already" in command("init", "digits", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["digits.toml"]
    assert "did you mean 'digits'" in command("init", "digit", status=2).stderr


@pytest.mark.parametrize("name", READY)
@pytest.mark.slow
def test_every_ready_workflow_converges(name):
    table = ridgemc.Workflow.load(plain.WORKFLOWS / f"{name}.toml").resolved() | {"trials": 4}
    if "target" in table:
        table["target"]["tolerance"] = 0.1
    table.pop("certify", None)
    results = ridgemc.run(ridgemc.Workflow(plain.WORKFLOWS, **table))
    first, last = (results.l2_error.mean("trial").isel(width=end) for end in (0, -1))
    fall = {"diabetes": 0.9, "kernel_ridge": 2, "polished": 2}.get(name, 4)  # noise, or few widths
    # A target's curve ends at the error of its Γ, which differs between processors.
    is_at_floor = last < np.minimum(1.2 * results.get("representation_error", 0), first / 2)
    assert ((last < first / fall) | is_at_floor).all()


@pytest.mark.slow
def test_digits_on_local_processes(tmp_path, command):
    command("init", "digits")
    command("run", "digits.toml", "--cluster", "local")
    xr.testing.assert_equal(
        ridgemc.open(tmp_path / "digits.zarr"), ridgemc.run(tmp_path / "digits.toml")
    )


def test_own_code_reaches_workers_that_cannot_import_it(tmp_path, command):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "shapes.py").write_text("def bump(a):\n    return 1 / (1 + a[:, 0] ** 2)")
    (tmp_path / "code" / "mine.py").write_text(
        "from __future__ import annotations\n"
        "import dataclasses, numpy, ridgemc, shapes\n"
        "@dataclasses.dataclass\nclass Gamma:\n    Height: float\n"
        "    def __call__(self, a, c):\n        return self.Height * shapes.bump(a)\n"
        "def make(Height):\n"
        "    return ridgemc.Density(ridgemc.Gaussian(2), Gamma(Height), Height)\n"
        "def softsign(u):\n    return u / (1 + numpy.abs(u))\n"
    )
    (tmp_path / "w.toml").write_text("""
        trials = 2
        widths = [5]
        activation = "code/mine.py:softsign"
        measure = { kind = "python", factory = "code/mine.py:make" }
        inputs = { kind = "ball", count = 3 }
        sweep = { "measure.params.Height" = [1, 2.5] }
    """)
    command("run", "w.toml", "--cluster", "local", "--workers", 1)
    errors = ridgemc.open(tmp_path / "w.zarr").sup_error
    np.testing.assert_allclose(errors.sel(measure_params_Height=2.5), 2.5 * errors[0])

    case = {"measure_params_Height": "1"}
    with pytest.raises(ridgemc.InputError, match="--workflow"):
        ridgemc.export(tmp_path / "w.zarr", 5, case=case)
    assert (
        ridgemc.export(tmp_path / "w.zarr", 5, case=case, workflow=tmp_path / "w.toml").width == 5
    )
    (tmp_path / "code" / "shapes.py").write_text("def bump(a):\n    return 0.5 + 0 * a[:, 0]")
    with pytest.raises(ridgemc.InputError, match=r"contents of code/shapes\.py"):
        ridgemc.export(tmp_path / "w.zarr", 5, case=case, workflow=tmp_path / "w.toml")


@pytest.fixture
def small_store(tmp_path):
    ridgemc.run(zoo.workflow("gaussian", measure={"kind": "gaussian", "dim": 9}), tmp_path / "s")
    return tmp_path / "s"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"width": 8}, r"no width 8; it has \[7\]"),
        ({"trial": 2}, "no trial 2"),
        ({"trial": -1}, "no trial -1"),
        ({"case": {"seed": 1}}, "seed is not swept"),
        ({"output": "no/such/folder.npz"}, "does not exist"),
        ({"workflow": zoo.workflow("ridgelet")}, "different study"),
    ],
)
def test_export_names_what_is_wrong(small_store, keys, message):
    with pytest.raises(ridgemc.InputError, match=message):
        ridgemc.export(small_store, **{"width": 7} | keys)


def test_export_refuses_other_streams_and_a_wrong_stored_error(small_store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Stream, "generator", lambda self: np.random.default_rng(self.address))
        with pytest.raises(ridgemc.InputError, match="other draws"):
            ridgemc.export(small_store, 7)
    zarr.open_array(small_store / "l2_error")[0, 0] *= 1.01
    with pytest.raises(ridgemc.RunError, match="is stored"):
        ridgemc.export(small_store, 7)


def test_sample_is_seeded_and_nested():
    measure = zoo.atoms((2,))
    narrow, wide = (ridgemc.sample(measure, width, "relu", seed=3) for width in (5, 50))
    np.testing.assert_array_equal(narrow.a, wide.a[:5])
    np.testing.assert_allclose(narrow.v, 10 * wide.v[:5])
    assert not np.array_equal(wide.a, ridgemc.sample(measure, 50, "relu", seed=4).a)
    with pytest.raises(ridgemc.InputError, match="width must be"):
        ridgemc.sample(measure, 0, "relu")


def test_a_run_prints_nothing_writes_nothing_and_changes_no_setting(tmp_path, monkeypatch, capfd):
    def settings():
        return repr(
            [
                dask.config.config,
                zarr.config.to_dict(),
                np.geterr(),
                np.random.get_state()[1][:4],  # noqa: NPY002
                warnings.filters,
                threadpool_info(),
                sys.path,
                logging.root.handlers,
                signal.getsignal(signal.SIGTERM),
            ]
        )

    monkeypatch.chdir(tmp_path)
    ridgemc.run(zoo.workflow("polar density"))  # libraries register things when first imported
    before = settings()
    ridgemc.run(zoo.workflow("polar density"))
    assert not list(tmp_path.iterdir())
    ridgemc.run(zoo.workflow("polar density"), "store")
    assert settings() == before
    assert capfd.readouterr() == ("", "")


def test_help_loads_no_heavy_library():
    code = "import sys, ridgemc.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "numba", "dask", "xarray", "zarr", "pydantic"} & set(loaded.stdout.split())


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ridgemc.InputError, match=r"pip install '\.\[gpu\]'"):
        ridgemc.run(zoo.workflow("gaussian", device="cuda"))
