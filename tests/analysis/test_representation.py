"""Studies with a `[target]`, whose sampled errors converge to the representation error."""

import json

import numpy as np
import pytest

import ridgemc
from analysis.shown import printed, records, rows, words
from analysis.synthetic import WIDTHS, nested_errors, results, studies
from ridgemc.analysis.page import as_html
from ridgemc.analysis.report import Report, Target
from ridgemc.analysis.representation import BOUNDS_REMARK
from ridgemc.cli.tables import print_summary

BOX = {"kind": "box", "count": 50}
MISSED = "the tolerance 0.01 was not reached: Γ comes within 0.71 of the target's spread"


def with_target(store, l2, sup, spread=1.0, **settings):
    values = {"representation_error": l2, "representation_sup_error": sup, "target_spread": spread}
    workflow = {"method": "sample", "target": {"tolerance": 0.01}, "inputs": BOX} | settings
    blank = 0 * store.total_variation
    store = store.assign({name: blank + value for name, value in values.items()})
    return store.assign_attrs(workflow=json.dumps({k: v for k, v in workflow.items() if v}))


def simulated(floor, repeats=200, trials=20, **settings):
    """Running means of normal draws on 16 inputs, plus a bias. So mean l2² = floor² + 1 / N."""
    bias = np.linspace(-1, 1, 16)[:, None]
    bias *= floor / np.sqrt(np.mean(bias**2))
    steps = np.random.default_rng(1).standard_normal((repeats, trials, 16, len(WIDTHS)))
    errors = (steps * np.sqrt(np.diff(WIDTHS, prepend=0))).cumsum(-1) / WIDTHS + bias
    store = studies(abs(errors).max(-2), l2_error=np.sqrt(np.mean(errors**2, -2)))
    return with_target(store, floor, bias.max(), **settings)


def one(floor=0.071, spread=0.1, **settings):
    errors = np.hypot(nested_errors((20,)), 3 * floor)
    return with_target(results(errors), floor, 3 * floor, spread, **settings)


@pytest.mark.parametrize(("floor", "kept"), [(0.01, 9), (0.03, 6), (0.08, 3)])
def test_the_slope_is_a_half_and_its_interval_honest(floor, kept):
    found = ridgemc.rates(simulated(floor))
    assert (abs(found.slope.median("repeat") + 0.5) < [0.025, 0.005]).all()  # sup, L²
    assert (((found.slope_low < -0.5) & (found.slope_high > -0.5)).mean("repeat") > 0.88).all()
    assert (found.widths_fitted.median("repeat") >= kept).all()
    at_floor = found.at_floor.sel(metric="l2_error").median("repeat")
    np.testing.assert_array_equal(at_floor, np.hypot(floor, WIDTHS**-0.5) < 2 * floor)


def test_fitted_networks_have_no_known_floor():
    plain = results(nested_errors((20,)))
    fitted = with_target(plain, 0.1, 0.3, method="refit")
    for analyse in (ridgemc.rates, lambda store: ridgemc.width_needed(store, 0.01)):
        assert (
            analyse(fitted).reset_coords(drop=True).equals(analyse(plain).reset_coords(drop=True))
        )


@pytest.mark.parametrize(("floor", "times"), [(0.005, 1.2), (0.02, 1.1), (0.04, 1.02), (0.04, 1.6)])
def test_the_width_needed_allows_for_the_floor(floor, times):
    found = ridgemc.width_needed(simulated(floor), times * floor, "l2_error")
    width = 1 / (floor**2 * (times**2 - 1))
    assert found.width_needed.notnull().mean() > 0.9
    assert ((found.width_needed_low <= width) & (width <= found.width_needed_high)).mean() > 0.85
    if width > WIDTHS[-1]:
        assert float(found.width_needed.median()) == pytest.approx(width, rel=0.2)
        assert (found.note == "allows for the representation error").mean() > 0.8


@pytest.mark.parametrize("options", [{}, {"quantile": 0.1}, {"relative": True}])
def test_no_width_is_promised_at_or_below_the_floor(options):
    store, unit = simulated(0.2, repeats=20), 0.5 if "relative" in options else 1
    assert (store.l2_error.mean("trial") < 0.2).any()  # by chance
    for target in (0.2, 0.1):
        found = ridgemc.width_needed(store, target / unit, "l2_error", **options)
        assert (
            found[["width_needed", "width_needed_low", "target_met_at"]].to_array().isnull().all()
        )
        assert found.note.str.endswith("representation error; lower target.tolerance").all()
    assert "choose a measure" in printed(one(measure={"kind": "gaussian"}), Target(0.1))


@pytest.mark.parametrize("plateau", [0.15, 0.3])
def test_a_plateau_above_the_known_floor_is_not_extrapolated(plateau):
    store = with_target(results(np.hypot(nested_errors((20,)), plateau)), 0.03, 0.1)
    assert ridgemc.width_needed(store, 0.11).note == "the error levels off above the target"


def test_bounds_are_broken_only_beyond_the_floor():
    errors = 2 + nested_errors((20,))
    store = results(errors, sign_bound=1.1 * (errors - 2), sup_searched=2 * errors)

    def broken(each):
        above = ridgemc.summarize(each).above_bound.any("width")
        return above.sel(metric=["sup_error", "sup_searched"]).values.tolist()

    assert broken(store) == [True, True]
    assert broken(with_target(store, 1.0, 2.0)) == [False, False]
    assert broken(with_target(store, 1.0, 1.5)) == [True, False]
    assert broken(with_target(store, np.nan, np.nan)) == [False, False]
    assert broken(with_target(store, np.nan, np.nan, target=None)) == [True, True]


@pytest.mark.parametrize(
    ("metric", "relative", "height"),
    [("sup", False, 0.213), ("l2_error", False, 0.071), ("l2_error", True, 0.142)],
)
def test_figures_draw_the_floor_in_the_colour_of_its_case(metric, relative, height):
    figure = ridgemc.plot(one(), metric, relative=relative)
    curve, *others = figure.axes[0].lines
    [line] = [each for each in others if np.allclose(each.get_ydata(), height)]
    assert line.get_color() == curve.get_color()
    assert "representation error" in words(figure).replace(BOUNDS_REMARK, "")
    assert (BOUNDS_REMARK in words(figure)) == (metric == "sup")


def test_every_report_gives_the_error_and_a_missed_tolerance(capsys):
    print_summary(one())
    for text in (capsys.readouterr().out, printed(one())):
        assert f"7.10e-02 0.71 2.13e-01 {MISSED}" in " ".join(text.split())
    for record in (records(one())[0], rows(one())[0]):
        assert float(record["representation_error"]) == 0.071
        assert float(record["representation_share"]) == pytest.approx(0.71)
        assert record["representation_note"] == MISSED
    page = as_html({"a": Report(one())}).replace("&#39;", "'")
    assert MISSED in page
    assert BOUNDS_REMARK in page


@pytest.mark.parametrize(
    "store",
    [one(0.00099), one(measure={"kind": "gaussian"}), one(0, 0), one(1e-16, 0), one(1e-14, 1e-17)],
)
def test_no_alarm_within_the_tolerance_for_a_given_measure_or_for_a_constant(store):
    assert "Representation error" in printed(store)
    assert "tolerance" not in printed(store)
    assert ridgemc.plot(store).axes[0].get_ylim()[0] > 1e-4


def test_cases_without_a_target_stand_beside_others():
    entries = [{"inputs": BOX, "measure.kind": "gaussian"}, {"target.path": "a.csv"}]
    entries[1]["target.tolerance"] = 0.01
    store = results(nested_errors((2, 20)), sweep={"case": [0, 1]}, input_count=50)
    floors = np.array([np.nan, 0.71])
    store = with_target(store, floors, floors, target=None, inputs=None, sweep=entries)
    plain, _, data, _ = records(store)
    assert (plain["representation_error"], plain["floor_widths"]) == (None, [])
    assert "50 sampled inputs" in plain["measured_over"]
    assert data["representation_note"] == MISSED
    assert "over 50 held-out rows" in data["measured_over"]
    assert "over 50 held-out rows" in words(ridgemc.plot(store.sel(case=[1])))


def test_other_stores_say_nothing_of_it():
    store = results(nested_errors((20,)))
    for shown in (printed(store), records(store), rows(store), words(ridgemc.plot(store))):
        assert "epresentation" not in str(shown)
