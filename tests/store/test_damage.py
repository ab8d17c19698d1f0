"""Damage is reported, never read as data, and repaired by the next run."""

import shutil

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

import ridgemc
from live_runs import Watched, assert_same_bits, contents
from ridgemc.cli import app
from ridgemc.store.locations import storage_at
from ridgemc.store.records import CaseRecords, Records


def flipped(content, bit):
    changed = bytearray(content)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


HARMS = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "flipped": lambda path: path.write_bytes(flipped(path.read_bytes(), 4 * path.stat().st_size)),
}


def status(store):
    return CliRunner().invoke(app, ["status", str(store)])


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    study = Watched(tmp_path_factory.mktemp("intact"), trials=260)  # two chunks of trials
    return study, ridgemc.run(study.workflow, study.store)


@pytest.fixture
def copy(intact, tmp_path):
    study = Watched(tmp_path, trials=260)
    shutil.copytree(intact[0].store, study.store)
    return study


def test_an_intact_store_is_complete_and_opens_in_plain_xarray(intact):
    study, results = intact
    report = status(study.store)
    assert report.exit_code == 0
    assert "780 of 780 networks" in report.output
    assert_same_bits(xr.open_zarr(study.store).load(), results)


def test_a_complete_store_is_not_computed_again(copy, intact):
    copy.assert_resumes(intact[1])
    assert len(copy.calls()) == 0


@pytest.mark.parametrize("harm", HARMS)
def test_only_a_harmed_chunk_is_computed_again(copy, intact, harm):
    key = "sup_error/c/0/1/0"
    HARMS[harm](copy.store / key)
    report = status(copy.store)
    assert report.exit_code == 1
    assert "missing  4 of 260 trials in measure_params_scale=1.0" in report.output
    if harm != "deleted":
        assert f"damaged  {key}" in report.output
        with pytest.raises(ridgemc.RunError, match=key):
            ridgemc.open(copy.store)
    errors = ridgemc.open(copy.store, skip_damaged=True).sup_error[0]
    assert errors[256:].isnull().all()
    assert errors[:256].equals(intact[1].sup_error[0, :256])

    copy.assert_resumes(intact[1])
    assert len(copy.calls()) == 4
    assert status(copy.store).exit_code == 0


@pytest.mark.parametrize("harm", ["deleted", "flipped"])
@pytest.mark.parametrize("key", ["bound/c/0/0", "law/c/0", "reference_sup/c/0", "width/c/0"])
def test_values_beside_the_errors_are_repaired(copy, intact, key, harm):
    HARMS[harm](copy.store / key)
    assert status(copy.store).exit_code == 1
    copy.assert_resumes(intact[1])
    assert (copy.store / key).read_bytes() == (intact[0].store / key).read_bytes()


@pytest.mark.parametrize("harm", ["deleted", "truncated"])
@pytest.mark.parametrize("key", ["zarr.json", "sup_error/zarr.json"])
def test_metadata_are_repaired(copy, intact, key, harm):
    HARMS[harm](copy.store / key)
    assert f"damaged  {key}" in status(copy.store).output
    ridgemc.run(copy.workflow, copy.store)
    assert len(copy.calls()) == 0
    assert_same_bits(xr.open_zarr(copy.store).load(), intact[1])


def test_no_flipped_bit_reads_as_other_numbers(copy, intact):
    files, random = contents(copy.store), np.random.default_rng(0)
    refusals = 0
    for key in ["zarr.json"] * 30 + [key for key in sorted(files) if "/c/" in key]:
        (copy.store / key).write_bytes(flipped(files[key], random.integers(8 * len(files[key]))))
        try:
            assert_same_bits(ridgemc.open(copy.store), intact[1])
        except ridgemc.RunError:
            refusals += 1
        (copy.store / key).write_bytes(files[key])
    assert refusals > 20


def test_a_record_with_any_bit_flipped_counts_as_absent(tmp_path):
    records = CaseRecords(Records(storage_at(tmp_path)), (0,))
    records.write("sums", {"a": np.arange(3), "b": np.ones(2)})
    [path] = tmp_path.glob("records/*")
    with np.load(path) as plain:
        assert plain["a"].tolist() == records.read("sums")["a"].tolist() == [0, 1, 2]
    content = path.read_bytes()
    for bit in range(0, 8 * len(content), 7):
        path.write_bytes(flipped(content, bit))
        assert records.read("sums") == {}


@pytest.mark.parametrize("name", ["notes.txt", "thesis.partial", "zarr.json"])
def test_a_folder_of_other_files_is_left_alone(study, name):
    study.store.mkdir()
    (study.store / name).write_text("mine")
    with pytest.raises(ridgemc.InputError, match="not a ridgemc store"):
        ridgemc.run(study.workflow, study.store)
    assert [path.name for path in study.store.iterdir()] == [name]


def test_an_absent_store_is_bad_input(tmp_path):
    with pytest.raises(ridgemc.InputError, match="there is no store here"):
        ridgemc.open(tmp_path / "absent")
