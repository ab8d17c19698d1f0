"""A store of format 1, which every version must open. The folder is never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import ridgemc
from live_runs import assert_same_bits


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format_1.zarr"), tmp_path / "old.zarr")


def test_it_opens_whole(store, command):
    found, plain = ridgemc.open(store), xr.open_zarr(store).load()
    assert len(plain.data_vars) == 15
    assert_same_bits(found, plain.sortby("method"))
    assert found.sup_error.sel({"method": "sample"})[0, 0] == 0.6790145255879708
    assert "8 of 8 networks" in command("status", store).stdout


@pytest.mark.parametrize("method", ["sample", "greedy"])
def test_its_seed_still_means_the_same_networks(store, method):
    network = ridgemc.export(store, 16, trial=1, case={"method": method})
    cell = ridgemc.open(store).sel({"method": method, "trial": 1, "width": 16})
    x = cell.worst_input.values
    error = np.maximum(network.a @ x + network.c, 0) @ network.v - np.sqrt(x @ x / (2 * np.pi))
    assert abs(error) == pytest.approx(cell.sup_searched.item(), rel=1e-4)


def test_it_can_be_extended(store):
    before = ridgemc.open(store)
    table = json.loads(before.attrs["workflow"]) | {"trials": 3}
    after = ridgemc.run(ridgemc.Workflow(**table), store)
    assert after.sup_searched.notnull().all()
    xr.testing.assert_equal(after.isel(trial=slice(2)), before)
