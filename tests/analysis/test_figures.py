from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import ridgemc
from analysis.shown import words
from analysis.synthetic import HOSTILE, nested_errors, results, swept
from ridgemc.analysis.canvas import render

GRID = swept({"measure_dim": [10, 100, 1000], "sampler": ["iid", "sobol"]})


def curves(ax):
    return {line.get_label(): line for line in ax.lines if line.get_label()[:6] != "_child"}


def texts(figure):
    svg = ElementTree.fromstring(render(figure, "svg"))
    return [element.text for element in svg.findall(".//{*}text")]


def test_sweeps_become_colours_and_panels():
    figure = ridgemc.plot(GRID, "l2_error", relative=True)
    assert [ax.get_title() for ax in figure.axes] == [f"dimension = {d}" for d in (10, 100, 1000)]
    drawn = curves(figure.axes[1])["sobol"]
    errors = GRID.l2_error.sel(measure_dim=100, sampler="sobol")
    assert_allclose(drawn.get_ydata(), errors.mean("trial") / 0.5)
    assert drawn.get_color() == curves(figure.axes[0])["sobol"].get_color()
    assert len(ridgemc.plot(GRID, color="measure_dim").axes) == 2


def test_the_legend_explains_all_that_is_drawn():
    store = results(nested_errors((20,)).clip(0.04), reference_sup_error=0.02, sign_bound=1.0)
    marks = {"10–90% of trials", "at the floor", "near the reference's error", "slope −½"}
    bounds = {"Lipschitz bound", "random-sign bound", "(sampled inputs only)"}
    assert marks | bounds <= set(texts(ridgemc.plot(store)))
    assert not bounds & set(texts(ridgemc.plot(store, bounds=False)))


@pytest.mark.parametrize("draw", [ridgemc.plot, ridgemc.plot_local_rates])
def test_draws_on_the_callers_axes_and_changes_nothing_else(draw):
    settings = mpl.rcParams.copy()
    figure = Figure(figsize=(9, 3))
    single, *panels = figure.subplots(1, 4)
    assert draw(GRID, ax=single) is figure
    assert len(curves(single)) == 6
    assert not panels[0].lines
    draw(GRID, ax=panels)
    assert [list(curves(ax)) for ax in panels] == [["iid", "sobol"]] * 3
    assert (figure.get_figwidth(), len(figure.axes)) == (9, 4)
    assert mpl.rcParams.copy() == settings


def test_a_store_without_a_swept_key_joins_every_panel():
    swept_store = GRID.sel(sampler="iid")
    figure = ridgemc.plot({"runs/a.zarr": swept_store, "runs/b.zarr": swept({})})
    assert [list(curves(ax)) for ax in figure.axes] == [["a.zarr", "b.zarr"]] * 3


@pytest.mark.parametrize(
    "sweep",
    [
        {"measure_dim": list(range(40))},
        {"measure_path": [f"layer{i}.npz" for i in range(40)]},
        {"measure_dim": list(range(5)), "activation": list("abcdefgh")},
    ],
)
def test_forty_cases_are_all_drawn_and_told_apart(sweep):
    figure = ridgemc.plot(swept(sweep, trials=3))
    colours = [{line.get_color() for line in curves(ax).values()} for ax in figure.axes]
    assert sum(map(len, colours)) == 40
    figure.draw_without_rendering()
    for legend in filter(None, [*figure.legends, *(ax.get_legend() for ax in figure.axes)]):
        box = legend.get_window_extent()
        assert all(figure.bbox.contains(*corner) for corner in box.corners())
        assert not box.count_overlaps([ax.bbox for ax in figure.axes])


def test_labels_stay_text():
    store = swept({"name": HOSTILE, "sampler": ["iid", "sobol"]}, trials=3)
    assert set(HOSTILE) <= set(texts(ridgemc.plot(store, color="name")))
    titles = "".join(texts(ridgemc.plot(store)))  # a long one takes two lines
    assert all(f"name = {label}" in titles for label in HOSTILE)


@pytest.mark.parametrize(("error", "remark"), [(0, "mean (zero)"), (np.nan, "mean (no data)")])
def test_a_curve_with_no_logarithm_is_explained(error, remark):
    store = results(np.full((3, 11), error))
    assert remark in texts(ridgemc.plot(store))
    assert remark in texts(ridgemc.plot_local_rates(store))


def test_errors_relative_to_zero_are_refused_or_explained():
    store = swept({"measure_dim": [1, 2]})
    store.reference_sup[0] = 0
    with pytest.raises(ridgemc.InputError, match="f is zero"):
        ridgemc.plot(store.isel(measure_dim=[0]), relative=True)
    text = words(ridgemc.plot(store, relative=True))
    assert "1 (f is zero)" in text
    assert "No curve for 1 case: f is zero" in text


def test_missing_local_rates_are_explained():
    assert "a local rate needs" in words(ridgemc.plot_local_rates(swept({}, trials=1)))


def test_an_unfinished_store_says_how_much_is_there():
    store = swept({}, trials=4)
    store.sup_error[3] = np.nan
    assert "unfinished: 3 of 4 trials, 75% of the errors" in texts(ridgemc.plot(store))


@pytest.mark.parametrize(
    ("form", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_files_are_reproducible(form, start):
    first, second = (render(ridgemc.plot(swept({}).isel(width=[3])), form) for _ in range(2))
    assert first.startswith(start)
    assert first == second


@pytest.mark.parametrize(
    ("store", "options", "cause"),
    [
        (GRID, {"color": "measure_dims"}, "did you mean 'measure_dim'"),
        (GRID, {"metric": "sup_searched"}, "no metric"),
        (GRID, {"ax": Figure().subplots(2)}, "3 panels"),
        (swept({"a": range(40), "b": range(40)}, trials=2), {}, "select fewer cases"),
        ([GRID], {}, "dict"),
    ],
)
def test_bad_input_is_refused(store, options, cause):
    with pytest.raises(ridgemc.InputError, match=cause):
        ridgemc.plot(store, **options)
