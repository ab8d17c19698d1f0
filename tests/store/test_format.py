"""Stores of format 1, which every version must open. Their folders are never written again."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
import zarr

import ridgemc
import zoo
from live_runs import assert_same_bits, contents
from ridgemc.study.upgrade import with_defaults_of


@pytest.fixture
def store(tmp_path):
    """With a sampled case and a greedy one."""
    return shutil.copytree(Path(__file__).with_name("format_1.zarr"), tmp_path / "old.zarr")


@pytest.fixture
def sampled(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1_no_sweep.zarr"), tmp_path / "s.zarr")


def workflow_of(store, **changes):
    """As its user wrote it, with no ridge."""
    table = json.loads(ridgemc.open(store).attrs["workflow"]) | changes
    table["fit"].pop("ridge", None)
    return ridgemc.Workflow(**table)


def test_it_opens_whole(store, command):
    found, plain = ridgemc.open(store), xr.open_zarr(store).load()
    assert len(plain.data_vars) == 15
    newer = ["input_count", "fit_overlap", "deterministic", "code_fingerprint"]
    assert found[newer].to_array().isnull().all()
    assert_same_bits(found.drop_vars(newer), plain.sortby("method"))
    assert found.sup_error.sel({"method": "sample"})[0, 0] == 0.6790145255879708
    assert "8 of 8 networks" in command("status", store).stdout
    assert "greedy" in command("report", store).stdout


def test_its_seed_still_means_the_same_networks(store):
    network = ridgemc.export(store, 16, trial=1, case={"method": "sample"})
    cell = ridgemc.open(store).sel({"method": "sample", "trial": 1, "width": 16})
    x = cell.worst_input.values
    error = np.maximum(network.a @ x + network.c, 0) @ network.v - np.sqrt(x @ x / (2 * np.pi))
    assert abs(error) == pytest.approx(cell.sup_searched.item(), rel=1e-4)


def test_its_fitted_cases_are_neither_extended_nor_exported(store):
    before = contents(store)
    with pytest.raises(ridgemc.InputError, match=r"greedy.*fitted its networks by another rule"):
        ridgemc.run(workflow_of(store, trials=3), store)
    with pytest.raises(ridgemc.InputError, match="new store"):
        ridgemc.export(store, 16, case={"method": "greedy"})
    assert contents(store) == before


def test_its_sampled_case_resumes_beside_a_fitted_one(store):
    before, workflow = ridgemc.open(store), workflow_of(store)
    zarr.open_array(store / "l2_error")[0, 1] = np.nan
    for _ in range(2):
        after = ridgemc.run(workflow, store)
    xr.testing.assert_allclose(after.l2_error, before.l2_error, rtol=1e-12)
    assert after.attrs["format_version"] == 1
    assert json.loads(after.attrs["workflow"]) == json.loads(before.attrs["workflow"])


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_sampled_store_without_a_sweep_grows_into_the_new_format(sampled, is_interrupted):
    before = ridgemc.open(sampled)
    assert before.attrs["format_version"] == 1
    if is_interrupted:
        zarr.open_array(sampled / "sup_error")[2] = np.nan
    workflow = workflow_of(sampled, trials=4, widths=[4, 9, 32])
    ridgemc.run(workflow, sampled)
    after = ridgemc.open(sampled)
    assert after.attrs["format_version"] == 2
    xr.testing.assert_allclose(after, ridgemc.run(workflow), rtol=1e-12)
    xr.testing.assert_equal(after.l2_error.reindex_like(before.l2_error)[:2], before.l2_error[:2])


def test_keys_that_only_spell_out_how_a_file_was_read_make_no_other_study():
    header = SimpleNamespace(format_version=1, workflow={"measure": {"path": "layer.npz"}})
    before = {"measure.path": "layer.npz"}
    spelt_out = before | {"measure.bias": False, "inputs.header": False, "inputs.columns": [1, 2]}
    assert with_defaults_of(header, spelt_out) == before
    assert "measure.bias" in with_defaults_of(header, before | {"measure.bias": "b"})
    header.format_version = 2
    assert with_defaults_of(header, spelt_out) == spelt_out


@pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
def test_the_root_is_what_zarr_would_consolidate(tmp_path):
    ridgemc.run(zoo.workflow("gaussian", sweep={"activation": ["relu", "cos"]}), tmp_path / "s")
    written = json.loads((tmp_path / "s/zarr.json").read_text())
    zarr.consolidate_metadata(tmp_path / "s")
    assert json.loads((tmp_path / "s/zarr.json").read_text()) == written
