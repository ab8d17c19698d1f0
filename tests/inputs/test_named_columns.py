import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ridgemc
from ridgemc import inputs
from ridgemc.common.folder import Folder
from ridgemc.common.spec import by_kind
from ridgemc.inputs.given import ArraySpec
from ridgemc.inputs.matching import ColumnMatcher
from ridgemc.networks.spaces import Space
from ridgemc.sampling.streams import Purpose, Stream

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 3)), columns=["u", "v", "w"])
SHUFFLED = FRAME[["w", "u", "v"]]


def as_zarr(version):
    def write(frame, path):
        array = xr.DataArray(frame.to_numpy(), coords={"d": list(frame)}, dims=("n", "d"))
        array["d"] = array.d.astype(object)
        array.to_dataset(name="x").to_zarr(path.parent, zarr_format=version, consolidated=False)

    return write


def with_units(frame, path):
    names, _, numbers = frame.to_csv(index=False).partition("\n")
    path.write_text(f"{names.upper()}\n(m),(m),(m)\n{numbers}")


WRITERS = {
    "pandas.csv": pd.DataFrame.to_csv,
    "numpy.txt": lambda frame, path: np.savetxt(path, frame, header=" ".join(frame)),
    "units.csv": with_units,
    "2.zarr/x": as_zarr(2),
    "3.zarr/x": as_zarr(3),
}


@pytest.fixture
def match(tmp_path):
    """The fitting points after matching, and their digest on record."""

    def build(source, purpose, folder, dim):
        is_file = isinstance(source, dict)
        spec = by_kind(inputs.KINDS, {"kind": "file"} | source) if is_file else None
        spec = spec or ArraySpec(kind="array", values=source)
        return spec.build(Space(dim), Stream(0, (purpose,)), folder)

    def run(measured, fit, dim=3):
        folder = Folder(tmp_path)
        points = ColumnMatcher(folder).matched(
            build(fit, Purpose.FIT_POINTS, folder, dim),
            build(measured, Purpose.INPUTS, folder, dim),
        )
        return points.rows(0, points.count), folder.digests[points.source]

    return run


@pytest.mark.parametrize("name", WRITERS)
def test_fitting_points_take_the_order_of_the_inputs(tmp_path, match, name):
    WRITERS[name](SHUFFLED, tmp_path / name)
    np.testing.assert_equal(match(FRAME, {"path": name}), match(FRAME.to_numpy(), FRAME.to_numpy()))
    np.testing.assert_array_equal(match({"path": name}, FRAME)[0], SHUFFLED)


def test_the_axes_of_a_grid_match_by_name(match):
    grid = xr.DataArray(np.arange(12.0).reshape(2, 2, 3), dims=("n", "y", "x"))
    rows, _ = match(grid, grid.transpose("n", "x", "y"), dim=6)
    np.testing.assert_array_equal(rows, np.arange(12).reshape(2, 6))


@pytest.mark.parametrize("version", [None, 2, 3])
@pytest.mark.parametrize(
    "labels",
    [
        {"name": ["u", "v", "w"]},
        {"wavelength": [400.0, 450.0, 520.0]},
        {"name": ["u", "v", "w"], "unit": ["m", "m", "s"]},
        {"field": ["u", "u", "v"], "level": [1, 2, 1]},
    ],
)
def test_coordinates_that_are_no_index_name_the_columns(tmp_path, match, labels, version):
    coords = {key: ("d", pd.Index(each).to_numpy()) for key, each in labels.items()}
    coords |= {"time": ("n", range(4)), "run": 7}
    array = xr.DataArray(FRAME.to_numpy(), coords, ("n", "d"), name="x")
    fit = array.isel(d=[2, 0, 1])
    if version:
        fit.to_zarr(tmp_path / "fit.zarr", zarr_format=version, consolidated=False)
    rows, _ = match(array, {"path": "fit.zarr/x"} if version else fit)
    np.testing.assert_array_equal(rows, FRAME)


def test_a_coordinate_that_is_no_index_names_an_axis_of_a_grid(match):
    names = {"name": ("x", list("uvw"))}
    grid = xr.DataArray(np.arange(12.0).reshape(2, 2, 3), names, ("n", "y", "x"))
    rows, _ = match(grid, grid.isel(x=[2, 0, 1]).transpose("n", "x", "y"), dim=6)
    np.testing.assert_array_equal(rows, np.arange(12).reshape(2, 6))


def test_coordinates_that_give_different_orders_are_refused(match):
    array = xr.DataArray(FRAME.to_numpy(), {"d": [0, 1, 2]}, ("n", "d"))
    measured, fit = (array.assign_coords(name=("d", list(names))) for names in ("uvw", "wuv"))
    with pytest.raises(ridgemc.InputError, match="the columns are w, u, v"):
        match(measured, fit)


@pytest.mark.parametrize("names", ["xyz", "uvz", "wuz", "uuv"])
def test_other_names_are_refused(match, names):
    with pytest.raises(ridgemc.InputError, match=f"{', '.join(names)}, but .* u, v, w"):
        match(FRAME, FRAME.set_axis(list(names), axis=1))


def test_listing_other_names_pairs_them_by_position(tmp_path, match):
    SHUFFLED.add_prefix("x").to_csv(tmp_path / "fit.csv")
    rows, _ = match(FRAME, {"path": "fit.csv", "columns": ["xu", "xv", "xw"]})
    np.testing.assert_array_equal(rows, FRAME)


def test_columns_without_names_count_by_position(tmp_path, match):
    np.savetxt(tmp_path / "fit.txt", SHUFFLED, header="made by hand")
    for fit in ({"path": "fit.txt"}, SHUFFLED.to_numpy(), pd.DataFrame(SHUFFLED.to_numpy())):
        np.testing.assert_array_equal(match(FRAME, fit)[0], SHUFFLED)


def test_an_index_among_a_frames_columns_is_refused(match):
    with pytest.raises(ridgemc.InputError, match="'index' looks like an index"):
        match(FRAME, FRAME[["u", "v"]].reset_index())


@pytest.mark.parametrize("name", ["% fat", "# of rooms", "#3"])
def test_a_first_name_may_begin_like_a_comment(tmp_path, match, name):
    frame = FRAME.rename(columns={"w": name})
    frame[[name, "u", "v"]].to_csv(tmp_path / "fit.csv", index=False)
    np.testing.assert_array_equal(match(frame, {"path": "fit.csv"})[0], FRAME)
