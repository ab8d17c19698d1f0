"""No output replaces what a study reads, a store's contents, or another output."""

import shutil

import numpy as np
import pytest
import zarr
from typer.testing import CliRunner

import plain
import ridgemc
from live_runs import contents
from ridgemc.cli import app
from ridgemc.common import disk

WORKFLOW = """
trials = 2
widths = [4, 8]
activation = "relu"
measure = { kind = "atoms" }
inputs = { kind = "file", path = "x.csv" }
fit = { kind = "file", path = "fit.zarr" }
sweep = { "measure.path" = ["layer.npz", "other.npz"] }
"""
EXPORT = "export s.zarr --width 4 --case measure_path=layer.npz"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("outputs"), np.random.default_rng(0)
    for name in ("layer", "other"):
        np.savez(folder / name, **plain.random_layer(rng, 9, 2))
    np.savetxt(folder / "x.csv", rng.random((5, 2)), delimiter=",")
    zarr.save_array(folder / "fit.zarr", rng.random((5, 2)))
    (folder / "w.toml").write_text(WORKFLOW)
    ridgemc.run(folder / "w.toml", folder / "s.zarr")
    return folder


@pytest.fixture
def moved(original, tmp_path, monkeypatch):
    """A copy of the study's folder, with links to its files."""
    folder = shutil.copytree(original, tmp_path / "moved")
    (folder / "link.npz").symlink_to("layer.npz")
    (folder / "link.png").symlink_to("s.zarr/zarr.json")
    monkeypatch.chdir(folder)
    return folder


def invoke(line):
    return CliRunner().invoke(app, line.split()).exception


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{EXPORT} -o layer.npz", "the study reads it"),
        (f"{EXPORT} -o other.npz", "the study reads it"),
        (f"{EXPORT} -o link.npz", "the study reads it"),
        (f"{EXPORT} -o n.npz --inputs ../moved/layer.npz", "the study reads it"),
        (f"{EXPORT} -o n.npz --inputs ./n.npz", "another output goes there"),
        (f"{EXPORT} -o s.zarr/records/case-0-basis.npz", "inside the Zarr store"),
        (f"{EXPORT} -o n.h5", "must end in .npz, .safetensors or .onnx"),
        (f"{EXPORT} -o n.npz --inputs x.npy", "must end in .npz"),
        ("report s.zarr --csv x.csv", "the study reads it"),
        ("report s.zarr --csv table.xlsx", "must end in .csv"),
        ("report s.zarr --csv t.csv --html w.toml", "must end in .html"),
        ("report s.zarr --html fit.zarr/page.html", "inside the Zarr store"),
        ("plot s.zarr -o link.png", "inside the Zarr store"),
        ("plot s.zarr -o s.zarr", "it is a folder"),
    ],
)
def test_a_harmful_output_is_refused_and_nothing_is_written(moved, line, cause):
    before = contents(moved)
    error = invoke(line)
    assert isinstance(error, ridgemc.InputError)
    assert cause in str(error)
    assert contents(moved) == before


def test_a_store_is_not_made_inside_another(moved):
    with pytest.raises(ridgemc.InputError, match="inside the store"):
        ridgemc.run("w.toml", "s.zarr/sup_error/c/9")


@pytest.mark.parametrize("name", ["n.h5", "n.pt", "n"])
def test_a_network_is_saved_only_as_what_its_suffix_says(tmp_path, name):
    with pytest.raises(ridgemc.InputError, match="must end in"):
        ridgemc.Network([[1]], [0], [1], "relu").save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "line",
    [
        f"{EXPORT} -o n.npz",
        "report s.zarr --csv t.csv",
        "report s.zarr --html p.html",
        "plot s.zarr -o f.svg",
    ],
)
def test_an_earlier_output_is_replaced_whole_or_not_at_all(moved, monkeypatch, line):
    def full_disk(_):
        raise OSError("no space left")

    output = moved / line.split()[-1]
    output.write_text("earlier")
    before = contents(moved)
    with monkeypatch.context() as patch:
        patch.setattr(disk.os, "fsync", full_disk)
        assert isinstance(invoke(line), OSError)
    assert contents(moved) == before
    assert invoke(line) is None
    assert output.stat().st_size > 100
