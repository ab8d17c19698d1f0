"""A `[[sweep]]` lists its cases one by one. Each must equal a study of that case alone."""

import csv
import json

import numpy as np
import pytest
import xarray as xr

import ridgemc
import toys
from analysis.shown import printed, records, words
from live_runs import contents
from ridgemc.analysis.cases import case_setting

SMALL = {
    "trials": 2,
    "widths": [4, 8, 32],
    "activation": "relu",
    "measure": {"kind": "gaussian", "dim": 2},
    "inputs": {"kind": "box", "count": 40},
}
RIDGELET = {"measure": {"kind": "ridgelet", "alpha": 0.5}, "activation": "he4"}
REFIT = {"method": "refit", "fit.count": 200}
ENTRIES = [{"measure.dim": 3, "inputs": {"count": 30}}, {}, REFIT]
ALONE = [
    {"measure": {"kind": "gaussian", "dim": 3}, "inputs": {"kind": "box", "count": 30}},
    {},
    {"method": "refit", "fit": {"count": 200}},
]
TOML = """
trials = 2
widths = [4, 8, 32]
activation = "relu"
measure = { kind = "gaussian", dim = 2 }
inputs = { kind = "box", count = 40 }
[[sweep]]
"Measure.Dim" = 3e0
inputs.count = 30
[[sweep]]
[[sweep]]
method = "Refit"
fit = { count = 200 }
"""


def run(sweep, store=None, **changes):
    return ridgemc.run(ridgemc.Workflow(**SMALL | changes, sweep=sweep), store)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("listed") / "s.zarr"
    run(ENTRIES, path)
    return path


def test_each_case_equals_a_study_of_its_own(store):
    for number, changes in enumerate(ALONE):
        found = ridgemc.open(store).sel(case=number)
        np.testing.assert_array_equal(found.l2_error, run({}, **changes).l2_error)


def test_every_reader_sees_the_keys_as_coordinates(store, tmp_path):
    opened = ridgemc.open(store)
    opened.to_netcdf(tmp_path / "s.nc")
    derived = [ridgemc.rates(opened), ridgemc.summarize(opened), ridgemc.width_needed(opened, 0.1)]
    for found in (opened, xr.open_zarr(store), xr.load_dataset(tmp_path / "s.nc"), *derived):
        assert found.case.values.tolist() == [0, 1, 2]
        assert found.coords["measure_dim"].values.tolist() == [3, 2, 2]
        assert found.coords["method"].values.tolist() == ["sample", "sample", "refit"]
        np.testing.assert_array_equal(found.coords["fit_count"], [np.nan, np.nan, 200])


def test_settings_are_known_also_where_only_some_cases_have_them_by_default(store):
    opened = ridgemc.open(store)
    assert case_setting(opened, "fit.count").tolist() == [None, None, 200]
    assert case_setting(opened.isel(case=[2, 0]), "inputs.count").tolist() == [40, 30]
    assert case_setting(opened.sel(case=2), "method").tolist() == ["refit"]


def test_entries_are_matched_by_content_and_new_ones_are_appended(tmp_path):
    path = tmp_path / "s.zarr"
    run([{"seed": 1, "inputs.count": 30}, {}], path)
    found = run([RIDGELET, {"seed": 0}, REFIT, {"inputs": {"count": 3e1}, "SEED": 1}], path)
    fresh = run([{"seed": 1, "inputs.count": 30}, {}, RIDGELET, REFIT])
    for each in (found, ridgemc.open(path), xr.open_zarr(path).load()):
        xr.testing.assert_equal(each, fresh)
    assert found.measure_kind.values.tolist() == ["gaussian", "gaussian", "ridgelet", "gaussian"]
    for number in range(4):  # which checks the network against its stored error
        assert ridgemc.export(path, 8, case={"case": number}).width == 8


def test_a_coordinate_stays_and_may_change_its_type(tmp_path):
    run([REFIT], tmp_path / "s")
    run([REFIT, {}], tmp_path / "s")
    np.testing.assert_array_equal(xr.open_zarr(tmp_path / "s").fit_count, [200, np.nan])
    run([{"seed": 1}], tmp_path / "t")
    run([{"measure.dim": 3}, {}], tmp_path / "t", seed=1)
    assert xr.open_zarr(tmp_path / "t").seed.values.tolist() == [1, 1]


def test_a_key_that_is_newer_than_the_store_had_its_default(tmp_path, registries):
    run([{"seed": 1}], tmp_path / "s")
    ridgemc.register("mean_error", toys.MeanError)
    found = run([{"seed": 1, "mean_error": True}, {"seed": 1}], tmp_path / "s")
    assert found["mean_error"].values.tolist() == [False, True]
    assert "complete" in printed(found).splitlines()[0]


@pytest.mark.parametrize(
    ("sweep", "changes", "message"),
    [
        (ENTRIES[:2], {}, "sweep lacks case 2, which the store already has;"),
        ([*ENTRIES[:2], REFIT | {"fit.count": 9}], {}, "case 2.*fit.count is 9, but 200 in the"),
        ([*ENTRIES[:2], REFIT | {"fit.ridge": 1.0}], {}, "case 2.*fit.ridge is 1.0, but None"),
        (ENTRIES, {"seed": 4}, "case 0.*seed is 4, but 0 in the store"),
        (ENTRIES, {"trials": 1}, "trials is 1"),
        ({"measure.dim": [3, 2]}, {}, r"only the store has a \[\[sweep"),
    ],
)
def test_any_other_change_is_refused(store, sweep, changes, message):
    before = contents(store)
    with pytest.raises(ridgemc.InputError, match=f"different study: .*{message}"):
        run(sweep, store, **changes)
    assert contents(store) == before


def test_a_table_cannot_become_a_list(tmp_path):
    run({"seed": [1]}, tmp_path / "s")
    with pytest.raises(ridgemc.InputError, match=r"only the workflow has a \[\[sweep"):
        run([{"seed": 1}], tmp_path / "s")


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ([], "sweep: must list at least one case"),
        (3, "sweep: must be a table or a list of tables"),
        ([{}, 3], "sweep.1: must be a table"),
        ([{}, {"seed": 1}, {"seed": 0}], "sweep.2: this case comes up twice: it equals sweep.0"),
        ([{"trials": 3}], "sweep.0.trials: cannot be swept"),
        ([{"measure.dim": 3, "measure": {"dim": 4}}], "sweep.0.measure.dim: is swept twice"),
        ([{}, {"sead": 3}], "sweep.1: sead: unknown key; did you mean 'seed'"),
        ([{"seed": [1, 2]}], "sweep.0: seed: must be a valid integer"),
        ([{"activation.x": 1}], "sweep.0: activation.x: there is no table"),
        ([{"inputs": np.eye(2)}], "sweep.0.inputs: must be a number, text, a boolean or a list"),
        ([{}] * 10001, "the limit is 10,000"),
    ],
)
def test_bad_entries_are_refused(sweep, message):
    with pytest.raises(ridgemc.InputError, match=message):
        ridgemc.Workflow(**SMALL, sweep=sweep)


def test_files_and_lists_vary_with_other_keys(tmp_path):
    x = np.random.default_rng(0).normal(size=(20, 3))
    np.savetxt(tmp_path / "x.csv", x, delimiter=",", header="p,q,r", comments="")
    np.save(tmp_path / "y.npy", x)
    sweep = [
        {"inputs.path": tmp_path / "x.csv", "inputs.columns": ["p", "r"]},
        {"inputs.path": tmp_path / "y.npy", "measure.dim": 3},
    ]
    found = run(sweep, tmp_path / "s", inputs={"kind": "file"})
    assert found.inputs_columns.values.tolist() == ['["p", "r"]', ""]
    for columns, expected in ((["p", "r"], x[:, [0, 2]]), ('["p","r"]', x[:, [0, 2]]), ("", x)):
        ridgemc.export(
            tmp_path / "s", 4, case={"inputs.columns": columns}, inputs=tmp_path / "i.npz"
        )
        with np.load(tmp_path / "i.npz") as written:
            np.testing.assert_allclose(written["x"], expected)


def test_entries_set_one_term_of_a_sum_or_all_of_them(tmp_path):
    term = {"measure": SMALL["measure"]}
    sweep = [{"measure.terms.1.real": 2}, {}, {"measure.terms": [term]}]
    found = run(sweep, tmp_path / "s", measure={"kind": "sum", "terms": [term, term]})
    np.testing.assert_array_equal(found.measure_terms_1_real, [2, 1, np.nan])
    assert (found.total_variation / found.total_variation[2]).values.tolist() == [3, 2, 1]
    for number in range(3):
        ridgemc.export(tmp_path / "s", 4, case={"case": number})


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({}, r"the cases \[0, 1, 2\] all fit; name one with --case case=NUMBER"),
        ({"measure.dim": 2}, r"the cases \[1, 2\] all fit"),
        ({"measure.dim": 3, "method": "refit"}, "no case has these values"),
        ({"measure.dim": 7}, r"no measure_dim 7; it has \[3, 2\]"),
        ({"seed": 0}, "seed is not swept"),
    ],
)
def test_an_export_must_name_one_case(store, case, message):
    with pytest.raises(ridgemc.InputError, match=message):
        ridgemc.export(store, 4, case=case)


def test_reports_show_the_values(store):
    opened = ridgemc.open(store)
    lines = [line.split()[:6] for line in printed(opened).splitlines()]
    assert ["metric", "case", "measure_dim", "inputs_count", "method", "fit_count"] in lines
    assert ["l2_error", "0", "3", "30", "sample", "-"] in lines
    assert ["l2_error", "2", "2", "40", "refit", "200"] in lines
    assert [each["fit_count"] for each in records(opened)[::2]] == [None, None, 200]


def test_keys_that_vary_together_share_a_legend_unless_one_sets_the_colours(store):
    opened = ridgemc.open(store)
    for color in (None, "case"):
        figure = ridgemc.plot(opened, color=color)
        assert len(figure.axes) == 1
        for text in (
            "dimension, number of inputs, method",
            "3, 30, sample, -",
            "2, 40, refit, 200",
        ):
            assert text in words(figure)
    titles = [ax.get_title() for ax in ridgemc.plot(opened, color="method").axes]
    assert [title.replace("\n", " ") for title in titles] == [
        "dimension = 2, number of inputs = 40",
        "dimension = 3, number of inputs = 30",
    ]
    compared = ridgemc.plot({"a": opened.isel(case=[0, 1]), "b": run({"measure.dim": [2, 3]})})
    assert [len(ax.get_legend_handles_labels()[1]) for ax in compared.axes] == [2, 2]


@pytest.mark.slow
def test_the_commands(command, store, tmp_path):
    (tmp_path / "w.toml").write_text(TOML)
    command("run", "w.toml", "--cluster", "local", "--workers", 1)
    xr.testing.assert_equal(ridgemc.open(tmp_path / "w.zarr"), ridgemc.open(store))
    assert "damaged  nothing" in command("status", "w.zarr").stdout
    command("export", "w.zarr", "--width", 8, "--case", "method=refit", "-o", "n.npz")
    command("plot", "w.zarr", "--case", "case=1", "--case", "case=2", "-o", "p.svg")
    assert "refit, 200" in (tmp_path / "p.svg").read_text()
    files = "--csv", "r.csv", "--html", "r.html"
    found = command("report", "w.zarr", "--case", "measure.dim=2", "--json", *files).stdout
    assert [each["case"] for each in json.loads(found)] == [1, 1, 2, 2]
    rows = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    assert {(row["method"], row["fit_count"]) for row in rows} == {("sample", ""), ("refit", "200")}
    assert "<td>refit</td><td>200</td>" in (tmp_path / "r.html").read_text()

    (tmp_path / "w.zarr/fit_count/c/0").write_bytes(b"")
    assert "damaged  fit_count/c/0" in command("status", "w.zarr", status=1).stdout
    (tmp_path / "w.zarr/l2_error/c/0/0/0").unlink()
    state = command("status", "w.zarr", status=1).stdout
    assert "in case=0 measure_dim=3 inputs_count=30 method=sample\n" in state
    ridgemc.run(tmp_path / "w.toml", tmp_path / "w.zarr")
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "w.zarr").load(), ridgemc.open(store))
