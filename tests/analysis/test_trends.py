"""Errors that rise, methods with no randomness, and errors above their bounds."""

import numpy as np
import pytest

import ridgemc
from analysis.shown import printed, records, rows, words
from analysis.synthetic import WIDTHS, exact, nested_errors, results, studies
from ridgemc.analysis.page import as_html
from ridgemc.analysis.report import Report, Target
from ridgemc.cli.tables import print_summary

POWER = WIDTHS**-0.5
TURN = np.maximum(1, WIDTHS / 256)  # times a power law, it makes the error rise past N = 256
SPIKE = np.where(WIDTHS == 256, 8, 1)


def sup_rates(store):
    return ridgemc.rates(store).sel(metric="sup_error")


def run(**keys):
    study = {"trials": 2, "activation": "relu", "inputs": {"kind": "box", "count": 100}}
    return ridgemc.run(ridgemc.Workflow(**study | keys))


@pytest.mark.parametrize(
    "store",
    [exact(POWER * TURN), results(nested_errors((50,)) * TURN)],
    ids=["deterministic", "random"],
)
def test_a_curve_that_turns_upwards_is_rising_and_has_no_floor(store):
    fit = sup_rates(store)
    assert (fit.rising == (WIDTHS > 256)).all()
    assert not fit.at_floor.any()
    assert fit.slope == pytest.approx(-0.5, abs=0.1)
    assert records(store)[0]["rising_widths"] == [512, 1024, 2048, 4096]
    assert rows(store)[10]["rising"] == "True"
    assert "rising at N=512 to 4096" in printed(store)
    figures = [words(draw(store)) for draw in (ridgemc.plot, ridgemc.plot_local_rates)]
    for text in (printed(store, Target(0.01)), *figures):
        assert "rising" in text
        assert "floor" not in text
        assert "levels off" not in text


@pytest.mark.parametrize("trials", [1, 2, 3, 5, 20])
def test_a_large_rise_is_found_with_any_number_of_trials(trials):
    fit = sup_rates(studies(nested_errors((200, trials), inputs=30) * TURN**1.2))
    assert fit.rising.sel(width=4096).all()
    assert not fit.at_floor.any()


@pytest.mark.parametrize("trials", [1, 2, 5, 20])
def test_the_noise_of_plain_sampling_is_no_rise(trials):
    store = studies(nested_errors((400, trials), inputs=1)).assign_coords(method="sample")
    assert sup_rates(store).rising.any("width").mean() < 0.02


@pytest.mark.parametrize("trials", [2, 3, 5])
@pytest.mark.parametrize("inputs", [1, 4])
def test_the_noise_of_a_flat_fitted_curve_is_seldom_a_rise(trials, inputs):
    flat = nested_errors((1000, trials), inputs=inputs) * np.sqrt(WIDTHS)
    assert sup_rates(studies(flat)).rising.any("width").mean() < 0.07


def test_a_noisy_floor_and_rounding_noise_are_no_rise():
    fit = sup_rates(studies(nested_errors((400, 20)) * np.sqrt(1 + WIDTHS / 64)))
    assert fit.rising.any("width").mean() < 0.02
    rounded = sup_rates(exact(np.where(WIDTHS < 256, POWER, 1e-18 * WIDTHS)))
    assert (rounded.at_floor == (WIDTHS >= 256)).all()
    assert not rounded.rising.any()


def test_weights_that_blow_up_do_not_turn_a_rise_into_a_rounding_floor():
    fit = sup_rates(exact(POWER * TURN, weight_norm=np.where(WIDTHS > 256, 1e14, 1)))
    assert (fit.rising == (WIDTHS > 256)).all()
    assert not fit.at_floor.any()


def test_a_curve_that_only_rises_has_a_positive_slope_and_no_narrower_width():
    store = exact(WIDTHS**0.25)
    assert sup_rates(store).slope == pytest.approx(0.25)
    assert "rising at N=8 to 4096" in printed(store)
    needed = ridgemc.width_needed(store, 2.1)
    assert (needed.width_needed, needed.target_lost_at, needed.extrapolated) == (4, 32, False)


@pytest.mark.parametrize(("shape", "lost_at"), [(TURN, 2048), (SPIKE, 256)])
def test_a_width_comes_with_the_width_that_loses_the_target_again(shape, lost_at):
    store = exact(POWER * shape)
    needed = ridgemc.width_needed(store, 0.15)
    assert (needed.width_needed, needed.target_met_at, needed.target_lost_at) == (64, 64, lost_at)
    assert f"above the target again at N={lost_at}" in printed(store, Target(0.15))


@pytest.mark.parametrize("shape", [TURN, SPIKE, np.where(WIDTHS == 4096, 1.7, 1)])
def test_no_width_is_extrapolated_across_a_rise(shape):
    needed = ridgemc.width_needed(exact(POWER * shape), 0.01)
    assert needed.width_needed.isnull()
    assert "rising" in needed.note.item()


def test_a_real_fit_rises_where_the_width_meets_the_number_of_fitting_points():
    fit = {"count": 64, "ridge": 1e-10}
    measure = {"kind": "gaussian", "dim": 10}
    store = run(measure=measure, method="refit", fit=fit, widths=[4, 8, 16, 32, 64], trials=8)
    assert "rising at N=64" in printed(store)
    assert "floor" not in printed(store)


@pytest.fixture(scope="module")
def greedy():
    rng = np.random.default_rng(0)
    atoms = ridgemc.Atoms(rng.normal(size=(200, 3)), rng.normal(size=200), rng.normal(size=200))
    return run(measure=atoms, method="greedy", fit={"count": 2000}, widths=[4, 8, 16, 32, 64])


@pytest.mark.parametrize("kind", ["one trial", "two trials", "older store", "older search"])
def test_a_deterministic_method_has_answers_and_no_intervals(greedy, kind):
    older = greedy.drop_vars("deterministic", errors="ignore")
    store = {
        "one trial": greedy.isel(trial=[0]).assign(deterministic=1.0),
        "two trials": greedy.assign(deterministic=1.0),
        "older store": older,
        "older search": older.assign(sup_searched=older.sup_error * (1.2 + older.trial / 100)),
    }[kind]
    error = float(greedy.sup_error[0, 2])
    target = Target(error, "sup_error", quantile=0.99)
    answer = records(store, target)[0]
    assert answer["slope"] < -0.5
    assert answer["width_needed"] == 16
    for row in rows(store, target):
        assert row["local_slope"]
        assert not any(value for key, value in row.items() if key.endswith(("_low", "_high")))
    assert "95%" not in printed(store, target)
    assert "too few" not in printed(store, target)
    for draw in (ridgemc.plot, ridgemc.plot_local_rates):
        assert not draw(store).axes[0].collections


def test_only_the_deterministic_cases_of_a_sweep_do_with_one_trial():
    sweep = {"method": ["greedy", "sample"]}
    fit = sup_rates(results(np.tile(POWER, (2, 1, 1)), sweep=sweep, deterministic=[1, 0]))
    assert fit.slope[0] == pytest.approx(-0.5)
    assert fit.note.values.tolist() == ["", "too few trials: 2 are needed"]


def test_one_deterministic_trial_shows_its_floor():
    store = exact(np.hypot(POWER, 1 / 16))
    assert sup_rates(store).at_floor.sel(width=slice(256, None)).all()
    assert "levels off" in ridgemc.width_needed(store, 0.05).note.item()


def test_a_width_without_an_interval_names_the_measured_one():
    assert "interpolated; met at N=128" in printed(results([POWER]), Target(0.1))


@pytest.mark.parametrize(("standard_errors", "flagged"), [(4.9, []), (5.1, [16])])
def test_a_mean_five_standard_errors_above_its_bound_is_flagged(standard_errors, flagged, capsys):
    errors = nested_errors((20,))
    store, third = results(errors), errors[:, 2]
    store.bound[2] = third.mean() - standard_errors * third.std(ddof=1) / np.sqrt(20)
    assert [record["above_bound_widths"] for record in records(store)] == [flagged, []]
    assert [int(row["width"]) for row in rows(store) if row["above_bound"] == "True"] == flagged
    print_summary(store)
    for text in (capsys.readouterr().out, printed(store), as_html({"a": Report(store)})):
        assert ("above its bound at N=16" in text) == bool(flagged)
    assert ("above its bound" in words(ridgemc.plot(store))) == bool(flagged)


@pytest.mark.parametrize("trials", [2, 3, 20])
def test_a_true_sign_bound_is_not_flagged(trials):
    errors, signed = (nested_errors((400, trials), seed=seed, inputs=1) for seed in (0, 1))
    above = ridgemc.summarize(studies(errors, sign_bound=2 * signed)).above_bound
    assert above.any(["metric", "width"]).mean() < 0.02


def test_a_wrong_reference_breaks_the_sign_bound():
    errors, signed = nested_errors((20,), bias=0.1), 2 * nested_errors((20,), seed=1)
    assert 4096 in records(results(errors, sign_bound=signed))[0]["above_bound_widths"]


def test_a_long_summary_does_not_hide_what_is_wrong(capsys):
    errors = nested_errors((100, 20))
    errors[-1] *= 100 * TURN
    print_summary(studies(errors))
    text = capsys.readouterr().out
    assert "In 1 case the mean error is five standard errors above its bound" in text
    assert "In 1 case the error is rising" in text
