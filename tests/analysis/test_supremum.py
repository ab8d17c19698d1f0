"""Reports use the strongest measure of the supremum, and say over what each error was taken."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import ridgemc
from analysis.shown import printed, records, rows, words
from analysis.synthetic import nested_errors, results
from ridgemc.analysis.page import as_html
from ridgemc.analysis.report import Report, Target

SAMPLED = "the maximum over 50 sampled inputs, a lower bound on the supremum"
SEARCHED = "the worst found by a search of the whole set, a lower bound on the supremum"


def run(**keys):
    study = {
        "trials": 3,
        "widths": [4, 16, 64],
        "activation": "relu",
        "measure": {"kind": "gaussian", "dim": 12},
        "inputs": {"kind": "box", "count": 50},
    }
    return ridgemc.run(ridgemc.Workflow(**study | keys))


@pytest.fixture(scope="module")
def mixed():
    return run(random_signs=True, sweep={"search_sup": [False, True]})


def test_the_plainest_study_says_over_what_in_every_form():
    store, target = run(trials=1, widths=[8]), Target(0.1)
    assert printed(store, target).count(SAMPLED) == 2
    assert records(store)[0]["measured_over"] == rows(store)[0]["measured_over"] == SAMPLED
    assert ridgemc.width_needed(store, 0.1).measured_over == SAMPLED
    for statistics in (ridgemc.summarize, ridgemc.rates, ridgemc.local_rates):
        assert statistics(store).measured_over.sel(metric="sup_error") == SAMPLED
    for draw in (ridgemc.plot, ridgemc.plot_local_rates):
        assert SAMPLED in words(draw(store))
        assert SAMPLED in words(draw(store, ax=Figure().subplots()))


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_the_caption_is_not_cut_off_on_the_callers_axes(mixed, layout):
    ax = Figure(layout=layout).subplots()
    figure = ridgemc.plot(mixed, ax=ax, relative=True)
    figure.draw_without_rendering()
    (caption,) = ax.texts
    assert all(figure.bbox.contains(*corner) for corner in caption.get_window_extent().corners())


def test_the_width_is_for_each_cases_strongest_measure(mixed):
    needed = ridgemc.width_needed(mixed, 0.5)
    assert needed.metric.values.tolist() == ["sup_error", "sup_searched"]
    assert needed.measured_over.values.tolist() == [SAMPLED, SEARCHED]
    sampled, searched = (
        ridgemc.width_needed(mixed, 0.5, metric).width_needed.values
        for metric in ("sup_error", "sup_searched")
    )
    assert needed.width_needed.values.tolist() == [sampled[0], searched[1]]
    assert searched[1] > 2 * sampled[1]

    for found in (records(mixed, Target(0.5)), rows(mixed, Target(0.5))[::3]):
        answered = [
            (each["metric"], int(each["width_needed"])) for each in found if each.get("target")
        ]
        assert answered == [("sup_error", sampled[0]), ("sup_searched", searched[1])]
    assert [r["strongest_sup"] for r in records(mixed)] == [True, False, False, False, True]


def test_tables_lead_with_the_search(mixed):
    lines = printed(mixed.sel(search_sup=True), Target(0.5, relative=True)).splitlines()
    assert lines[4].startswith("sup_searched")
    assert "Width needed for relative sup_searched 0.5, on average" in lines
    assert "The target is a share of the maximum of ‖f‖ over 50 sampled inputs." in lines
    norm = records(mixed, Target(0.5, relative=True))[-1]["target_relative_to"]
    assert norm == "the maximum of ‖f‖ over 50 sampled inputs"
    assert lines.count(f"sup_searched is {SEARCHED}.") == 2
    assert max(map(len, printed(mixed, Target(0.5)).splitlines())) <= 100


def test_figures_draw_each_cases_strongest_measure(mixed):
    apart = {"plain": mixed.sel(search_sup=False).drop_vars("sup_searched")}
    apart["searched"] = mixed.sel(search_sup=True)
    expected = [mixed.sup_error[0].mean("trial"), mixed.sup_searched[1].mean("trial")]
    for figure in (ridgemc.plot(mixed), ridgemc.plot(apart)):
        named = [line for line in figure.axes[0].lines if line.get_label()[0] != "_"]
        assert_allclose([line.get_ydata() for line in named], expected)
        assert all(part in words(figure) for part in (SAMPLED, SEARCHED, "not measured alike"))
    assert f"searched: The error is {SEARCHED}" in words(ridgemc.plot_local_rates(apart))
    assert "plain has no sup_searched" in words(ridgemc.plot(apart, "sup_searched"))
    assert "divided by the maximum of ‖f‖ over 50" in words(ridgemc.plot(mixed, relative=True))


def test_a_store_without_a_search_stays_out_of_the_searched_panel(mixed):
    figure = ridgemc.plot({"a": mixed, "b": run()})
    drawn = {
        ax.get_title(): {line.get_label() for line in ax.lines} & {"a", "b"} for ax in figure.axes
    }
    assert drawn == {"searched = false": {"a", "b"}, "searched = true": {"a"}}


def test_the_sign_bound_is_never_set_against_a_search(mixed):
    assert "random-sign" not in words(ridgemc.plot(mixed))
    assert "random-sign bound (sampled inputs only)" in words(ridgemc.plot(mixed, "sup_error"))
    far_above = mixed.assign(sup_searched=mixed.sup_searched * 0 + 2 * mixed.sign_bound.max())
    summary = ridgemc.summarize(far_above.drop_vars("bound")).sel(metric="sup_searched")
    assert summary.sign_bound.isnull().all()
    assert not summary.above_bound.any()


def test_the_page_says_the_same(mixed):
    page = as_html({"a": Report(mixed, Target(0.5))})
    for part in (SAMPLED, SEARCHED, "random-sign bound (sampled inputs only)"):
        assert part in page


def test_a_search_that_is_still_missing_leaves_the_store_unfinished(mixed):
    store = mixed.copy(deep=True)
    store.sup_searched[1, 2] = np.nan
    assert "unfinished: 5 of 6 trials" in printed(store)


def test_cases_that_have_not_begun_name_the_metric_they_will_have(mixed):
    blank = mixed.where(False)
    assert ridgemc.width_needed(blank, 0.5).metric.values.tolist() == ["sup_error", "sup_searched"]


def test_older_stores_tell_their_inputs_by_their_workflow():
    swept = run(sweep={"inputs.count": [1, 30]}).drop_vars("input_count", errors="ignore")
    assert [r["input_count"] for r in records(swept)] == [1, 1, 30, 30]
    assert "over 1 to 30 sampled inputs" in printed(swept)
    assert "over 1 sampled input," in printed(swept.sel(inputs_count=1))
    given = run(inputs=np.eye(12))
    assert "over the given inputs" in printed(given.drop_vars("input_count", errors="ignore"))
    assert "over 12 given inputs" in printed(given.assign(input_count=12.0))


def test_fitting_points_among_the_measured_inputs_are_counted():
    sweep = {"method": ["sample", "refit", "greedy"]}
    errors = nested_errors((3, 5))
    store = results(errors, sweep=sweep, input_count=360, fit_overlap=[np.nan, 12, 12])
    count = "Measured inputs that are also fitting points: 12 of 360."
    assert count in printed(store)
    assert count in words(ridgemc.plot(store))
    assert [r["fit_overlap"] for r in records(store)[::2]] == [None, 12, 12]
    assert [row["fit_overlap"] for row in rows(store)[::22]] == ["", "12", "12"]
    uneven = printed(results(errors, sweep=sweep, input_count=360, fit_overlap=[0, 3, 12]))
    assert "0 to 12 of 360" in uneven
    assert "fitting points: 3\n" in uneven
    assert "fitting" not in printed(results(errors[0], input_count=360))
