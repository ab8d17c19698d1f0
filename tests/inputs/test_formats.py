"""The same numbers give the same study, whatever holds them."""

from concurrent.futures import ThreadPoolExecutor

import dask.array
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ridgemc
from ridgemc.common.folder import Folder
from ridgemc.inputs import given
from ridgemc.inputs.files import FileSpec
from ridgemc.networks.spaces import Space

X = np.random.default_rng(0).integers(-99, 99, (50, 3)) / 8
FRAME = pd.DataFrame(X, columns=["age", "bmi", "dose"], index=np.arange(50) * 7 % 50)
ARRAY = xr.DataArray(X, dims=["row", "column"], name="x")
PACKED = {"x": {"dtype": "int16", "scale_factor": 0.125, "_FillValue": -999}}
KEYS = {"measure": ridgemc.Gaussian(3), "activation": "relu", "trials": 1, "widths": [8]}

WRITERS = {
    "t.parquet": lambda path: FRAME.to_parquet(path, row_group_size=7),
    "one.NPZ": lambda path: np.savez(path.open("wb", 0), np.asfortranarray(X)),
    "two.npz:x": lambda path: np.savez(path, other=X[:5], x=X.astype(">f4")),
    "small.npz:x": lambda path: np.savez_compressed(path, other=X[:5], x=X),
    "packed.nc": lambda path: ARRAY.to_netcdf(path, encoding=PACKED),
    "old.nc:x": lambda path: ARRAY.to_dataset().assign(y=ARRAY * 2).to_netcdf(path, engine="scipy"),
}


def read(folder, path, **keys):
    return FileSpec(kind="file", path=path, **keys).read(Space(3), Folder(folder))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_each_format_whole_and_in_blocks(tmp_path, monkeypatch, name, is_large):
    monkeypatch.setattr(given, "SENT_BYTES", 0 if is_large else 2**20)
    WRITERS[name](tmp_path / name.partition(":")[0])
    inputs = read(tmp_path, name)
    for start, stop in [(0, 50), (6, 8), (7, 14), (45, 64)]:
        assert np.array_equal(inputs.rows(start, stop), X[start:stop])


@pytest.mark.parametrize("values", [X.tolist(), FRAME, ARRAY, dask.array.from_array(X, 9)])
def test_each_kind_of_array(values):
    found, expected = (ridgemc.run(ridgemc.Workflow(inputs=x, **KEYS)) for x in (values, X))
    assert found.l2_error == expected.l2_error
    network = ridgemc.sample(ridgemc.Gaussian(3), 4, "tanh")
    assert np.array_equal(network(values), network(X))


def test_a_parquet_table_and_an_archive_as_targets_and_neither_is_overwritten(tmp_path):
    FRAME.assign(Name="p", y=X.sum(axis=1)).to_parquet(tmp_path / "t.parquet")
    np.savez(tmp_path / "d.npz", x=X, y=X.sum(axis=1))
    targets = [
        {"x": X, "y": X.sum(axis=1)},
        {"path": "t.parquet", "y": "Y", "columns": [1, 2, 3]},
        {"x": "d.npz:x", "y": "d.npz:y"},
    ]
    workflows = [ridgemc.Workflow(tmp_path, target=each, **KEYS) for each in targets]
    assert len({ridgemc.run(each).l2_error.item() for each in workflows}) == 1
    ridgemc.run(workflows[2], tmp_path / "s")
    with pytest.raises(ridgemc.InputError, match="the study reads it"):
        ridgemc.export(tmp_path / "s", 8, workflow=workflows[2], output=tmp_path / "d.npz")


def half_written(path):
    with netCDF4.Dataset(path, "w") as file:
        axes = [file.createDimension(name, size) for name, size in ARRAY.sizes.items()]
        file.createVariable("x", "f4", axes)[:20] = X[:20]


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npz", lambda path: np.savez(path, x=X, y=X), "arrays x, y; name one, as in a.npz:NAME"),
        ("a.npz:z", lambda path: np.savez(path, x=X), "no array 'z'"),
        ("a.npz", lambda path: np.savez(path, x=X.astype(object)), "pickles"),
        ("a.npz", lambda path: path.write_text("1,2,3"), "cannot be read"),
        ("a.nc", half_written, "input 21, column 1 is nan or marked as missing"),
        ("a.nc", lambda path: path.write_text("1,2,3"), "cannot be read"),
        ("a.parquet", FRAME.assign(bmi="high").to_parquet, "'bmi' holds"),
        ("a.parquet", FRAME.rename(columns={"age": "ID"}).to_parquet, "looks like an index"),
        ("a.parquet", FRAME.assign(more=1).to_parquet, "4 columns of inputs, but 3"),
        ("a.parquet", FRAME.where(FRAME < 9).astype("Float64").to_parquet, "missing"),
        ("a.parquet", lambda path: path.write_text("1,2,3"), "cannot be read"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, name, write, message):
    write(tmp_path / name.partition(":")[0])
    with pytest.raises(ridgemc.InputError, match=message):
        read(tmp_path, name)


@pytest.mark.parametrize("suffix", ["parquet", "nc"])
def test_x_and_y_with_other_indexes_are_refused(tmp_path, suffix):
    for name, frame in {"x": FRAME, "y": FRAME[["age"]], "z": FRAME[["age"]].sort_index()}.items():
        days = xr.DataArray(frame.set_axis(pd.to_datetime(frame.index + (name == "z"), unit="D")))
        (frame.to_parquet if suffix == "parquet" else days.to_netcdf)(tmp_path / f"{name}.{suffix}")
    good, bad = ({"x": f"x.{suffix}", "y": f"{name}.{suffix}"} for name in "yz")
    ridgemc.plan(ridgemc.Workflow(tmp_path, target=good, **KEYS))
    with pytest.raises(ridgemc.InputError, match="different indexes"):
        ridgemc.plan(ridgemc.Workflow(tmp_path, target=bad, **KEYS))


def test_a_list_of_named_rows_is_not_read_by_position():
    with pytest.raises(ridgemc.InputError, match="make a DataFrame"):
        ridgemc.Workflow(inputs=[row for _, row in FRAME.iterrows()], **KEYS)


def test_threads_read_one_netcdf_file_side_by_side(tmp_path, monkeypatch):
    monkeypatch.setattr(given, "SENT_BYTES", 0)
    ARRAY.to_netcdf(tmp_path / "a.nc")
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(read(tmp_path, "a.nc").rows, [0] * 100, [50] * 100))
    assert (np.array(parts) == X).all()
