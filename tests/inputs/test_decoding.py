import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import ridgemc
from input_files import X, read
from ridgemc.common.arrays import plain_array
from ridgemc.inputs import given
from ridgemc.measures import Convolution, Fourier

PACKED = {"dtype": "int16", "scale_factor": 0.125, "add_offset": 500.0, "_FillValue": -32768}


@pytest.fixture(params=[2, 3])
def version(request):
    return request.param


@pytest.fixture(params=[0, 2**20], ids=["read in blocks", "held"])
def _any_size(request, monkeypatch):
    monkeypatch.setattr(given, "SENT_BYTES", request.param)


def saved(folder, x, version, encoding=None, attributes=None):
    dataset = xr.Dataset({"x": (("n", "d"), x, attributes)})
    keys = {"zarr_format": version, "consolidated": False, "encoding": {"x": encoding or {}}}
    dataset.to_zarr(folder / "x.zarr", **keys)
    return folder / "x.zarr/x"


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize(
    "encoding",
    [
        {},
        PACKED,
        {
            "dtype": "int16",
            "scale_factor": 0.025,
            "add_offset": -10.0,
            "_Unsigned": "true",
            "_FillValue": -1,
        },
    ],
)
def test_zarr_is_unpacked_as_xarray_does(tmp_path, version, encoding):
    path = saved(tmp_path, X, version, encoding)
    expected = xr.open_zarr(path.parent, consolidated=False).x.to_numpy()
    np.testing.assert_allclose(expected, X, atol=0.02)
    np.testing.assert_array_equal(read(path), expected)
    np.testing.assert_array_equal(plain_array(zarr.open_array(path), "x"), expected)
    for unpack in (True, False):
        dataset = xr.open_zarr(path.parent, consolidated=False, mask_and_scale=unpack)
        np.testing.assert_array_equal(plain_array(dataset.x, "x"), expected)


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize(
    "encoding",
    [
        PACKED,
        {"_FillValue": -9999.0},
        {"dtype": "float32", "_FillValue": 1e20},
        {"dtype": "float32", "missing_value": -999.9, "_FillValue": None},
        {"dtype": "int16", "_FillValue": 0, "scale_factor": 0.125},
    ],
)
def test_a_missing_value_in_zarr_is_refused(tmp_path, version, encoding):
    path = saved(tmp_path, np.where(X == 5, np.nan, X), version, encoding)
    with pytest.raises(ridgemc.InputError, match=r"input 2, column 2 .* marked as missing"):
        read(path)


def test_a_value_outside_the_valid_range_is_missing(tmp_path, version):
    with pytest.raises(ridgemc.InputError, match=r"input 2, column 3 .* missing"):
        read(saved(tmp_path, X, version, attributes={"valid_range": [-10, 10]}))


@pytest.mark.parametrize("kind", ["datetime64[s]", "timedelta64[s]"])
def test_times_are_not_numbers(tmp_path, version, kind):
    with pytest.raises(ridgemc.InputError, match="times"):
        read(saved(tmp_path, np.arange(6).reshape(2, 3).astype(kind), version))


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("dtype", ["f8", "u1", "bool"])
@pytest.mark.parametrize("keys", [{"zarr_format": 2}, {}, {"shards": (4, 3)}])
def test_chunks_that_were_never_written_are_not_zeros(tmp_path, dtype, keys):
    x = np.array([[0, 113, 1], [2, 0, 4], [0, 0, 0], [0, 0, 0]]).astype(dtype)
    keys |= {"shape": x.shape, "dtype": dtype, "chunks": (2, 3)}
    array = zarr.create_array(tmp_path / "x.zarr", config={"write_empty_chunks": True}, **keys)
    array[:2] = x[:2]
    with pytest.raises(ridgemc.InputError, match="never written"):
        read(tmp_path / "x.zarr")
    array[2:] = x[2:]
    np.testing.assert_array_equal(read(tmp_path / "x.zarr"), x)


def test_a_fill_value_other_than_zero_marks_what_was_not_written(tmp_path, version):
    keys = {"shape": (4, 3), "dtype": "f4", "fill_value": -9999, "zarr_format": version}
    zarr.create_array(tmp_path / "x.zarr", **keys)[:3] = X
    with pytest.raises(ridgemc.InputError, match="input 4, column 1"):
        read(tmp_path / "x.zarr")


ONES = np.ones(3)
TAKERS = {
    "atoms": lambda x: ridgemc.Atoms(x, ONES, ONES),
    "network": lambda x: ridgemc.Network(X, ONES, x, "relu"),
    "values": ridgemc.Network(X, ONES, ONES, "relu"),
    "features": ridgemc.Network(X, ONES, ONES, "relu").features,
    "fourier": lambda x: Fourier(x, ONES, 1),
    "convolution": lambda x: Convolution(X, x),
    "inputs": lambda x: ridgemc.run(
        ridgemc.Workflow(
            measure=ridgemc.Gaussian(3),
            activation="relu",
            trials=1,
            widths=[2],
            inputs=x if isinstance(x, np.ndarray) else X + 1,
            fit={"values": x},
        )
    ),
}


@pytest.mark.parametrize("taker", TAKERS)
@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ma.masked_equal(X, 5), r"missing at index \[1, 1\]"),
        (list(np.ma.masked_equal(X, 5)), r"missing at index \[1, 1\]"),
        (pd.DataFrame(X).convert_dtypes().mask(X == 5), r"missing at index \[1, 1\]"),
        (xr.DataArray(X, attrs={"_FillValue": 5}), r"missing at index \[1, 1\]"),
        (np.eye(3).astype(ml_dtypes.float8_e5m2), "quantised"),
        (np.eye(3).astype(ml_dtypes.float4_e2m1fn), "quantised"),
    ],
)
def test_marked_arrays_are_refused_wherever_one_is_taken(taker, array, message):
    with pytest.raises(ridgemc.InputError, match=message):
        TAKERS[taker](array)


@pytest.mark.parametrize("array", [np.ma.array(X, mask=False), pd.DataFrame(X).convert_dtypes()])
def test_arrays_that_could_have_gaps_but_have_none_are_taken(array):
    found = plain_array(array, "x")
    assert type(found) is np.ndarray
    np.testing.assert_array_equal(found, X)


def test_short_integers_may_be_inputs_but_not_weights():
    network = ridgemc.Network([[1], [2], [3]], [0, 0, 0], [1, -2, 2], "relu")
    assert network(np.array([200], np.uint8)) == 600
    with pytest.raises(ridgemc.InputError, match="a looks quantised"):
        ridgemc.Atoms(np.eye(3, dtype=np.int8), ONES, ONES)


@pytest.mark.parametrize("wrap", [da.asanyarray, list])
def test_a_dask_array_keeps_its_mask(wrap):
    lazy = da.from_array(X, chunks=2)
    np.testing.assert_array_equal(plain_array(wrap(da.ma.masked_greater(lazy, 1e6)), "x"), X)
    with pytest.raises(ridgemc.InputError, match=r"missing at index \[1, 2\]"):
        plain_array(wrap(da.ma.masked_greater(lazy, 100)), "x")
