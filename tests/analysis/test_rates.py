"""Means, bands, slopes and floors."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import ridgemc
from analysis.shown import printed, words
from analysis.synthetic import WIDTHS, exact, nested_errors, results, studies, swept


def sup_rates(store):
    return ridgemc.rates(store).sel(metric="sup_error")


def slope_of(errors):
    return np.polyfit(np.log(WIDTHS), np.log(errors.mean(0)), 1)[0]


def test_the_interval_is_the_jackknife_over_trials_with_students_t():
    errors = nested_errors((12,))
    slope = slope_of(errors)
    left_out = np.array([slope_of(np.delete(errors, trial, 0)) for trial in range(12)])
    half = stats.t.ppf(0.975, 11) * np.sqrt(11 / 12 * ((left_out - slope) ** 2).sum())
    fit = sup_rates(results(errors))
    assert_allclose([fit.slope, fit.slope_low, fit.slope_high], [slope, slope - half, slope + half])


def test_the_interval_covers_and_one_that_ignores_shared_neurons_does_not():
    truth, errors = slope_of(nested_errors((10**4,), seed=1)), nested_errors((2000, 20))
    fit = sup_rates(studies(errors))
    assert 0.92 < ((fit.slope_low <= truth) & (truth <= fit.slope_high)).mean() < 0.98

    shuffled = sup_rates(studies(np.random.default_rng(0).permuted(errors, axis=1)))
    assert ((shuffled.slope_low <= truth) & (truth <= shuffled.slope_high)).mean() < 0.92


def test_labels_survive_any_order_and_selection():
    store = swept({"sampler": ["iid", "sobol"], "measure_dim": [1, 10, 100]})
    fit = ridgemc.rates(store)
    assert fit.slope.dims == ("sampler", "measure_dim", "metric")
    one = {"sampler": "sobol", "measure_dim": 10}
    assert fit.slope.sel(one).sel(metric="l2_error") == pytest.approx(
        slope_of(store.l2_error.sel(one).values)
    )
    xr.testing.assert_allclose(ridgemc.rates(store.sel(one)).slope, fit.slope.sel(one))
    mixed = store.transpose("width", "measure_dim", "trial", "sampler").roll(
        width=3, roll_coords=True
    )
    xr.testing.assert_allclose(ridgemc.rates(mixed).slope.transpose(*fit.slope.dims), fit.slope)


def test_a_power_law_gives_its_exponent_and_constant():
    fit = sup_rates(results(np.tile(3 * WIDTHS**-0.75, (4, 1)), deterministic=0.0))
    assert_allclose([fit.slope_low, fit.slope_high, fit.constant], [-0.75, -0.75, 3])
    assert not fit.bends


def test_summary_agrees_with_xarray_on_an_unfinished_store():
    store = swept({"measure_dim": [1, 2]})
    store.sup_error.values[np.random.default_rng(0).uniform(size=(2, 20, 11)) < 0.3] = np.nan
    summary = ridgemc.summarize(store, [0, 0.25, 1], relative=True).sel(metric="sup_error")
    relative = store.sup_error / store.reference_sup
    assert_allclose(summary.mean_error, relative.mean("trial"))
    assert_allclose(summary.trials, relative.count("trial"))
    assert_allclose(summary.bound, store.bound / 2)
    quantiles = relative.quantile([0, 0.25, 1], "trial")
    assert_allclose(summary.error_quantile, quantiles.transpose(..., "quantile"))


def test_the_band_covers_the_true_mean():
    truth = nested_errors((10**4,), seed=1).mean(0)
    summary = ridgemc.summarize(studies(nested_errors((1000, 20)))).sel(metric="sup_error")
    assert (
        0.92 < ((summary.mean_error_low < truth) & (truth < summary.mean_error_high)).mean() < 0.98
    )


def test_bounds_go_only_with_the_metrics_they_limit():
    summary = ridgemc.summarize(results(nested_errors((2,)), sign_bound=[[1.0], [3.0]]))
    assert (summary.sign_bound.sel(metric="sup_error") == 2).all()
    assert summary[["bound", "sign_bound"]].sel(metric="l2_error").to_array().isnull().all()


@pytest.mark.parametrize(
    ("store", "statement"),
    [
        (results(nested_errors((1,))), "too few trials"),
        (results(nested_errors((9,), WIDTHS[:2]), WIDTHS[:2]), "too few widths:"),
        (results(nested_errors((9,)), reference_sup_error=0.09), "above the reference's error"),
        (results(np.zeros((9, 11)), total_variation=0), "the error is zero"),
        (results(np.full((9, 11), np.nan), total_variation=np.nan), "not computed"),
    ],
)
def test_too_little_gives_a_statement_and_no_number(store, statement):
    fit = sup_rates(store)
    assert statement in fit.note.item()
    assert np.isnan([fit.slope, fit.slope_low, fit.slope_high]).all()


@pytest.mark.parametrize(
    "planted",
    [
        lambda errors, floor: np.maximum(errors, floor),
        lambda errors, floor: np.hypot(errors, floor),
        lambda errors, floor: errors * np.sqrt(1 + WIDTHS / 256),
    ],
    ids=["maximum", "in squares", "noisy"],
)
def test_an_undeclared_floor_is_found_and_the_rate_stays_right(planted):
    errors = nested_errors((40, 100))
    floored = planted(errors, errors[..., WIDTHS == 256].mean())
    fit = sup_rates(studies(floored))
    assert fit.at_floor.sel(width=slice(256, None)).all()
    assert not fit.at_floor.sel(width=4).any()
    assert np.mean(fit.slope.values) == pytest.approx(-0.5, abs=0.03)
    assert slope_of(floored[0]) > -0.36


@pytest.mark.parametrize("trials", [2, 5, 20])
@pytest.mark.parametrize(
    "shape",
    [1, WIDTHS**-1.0, np.maximum(1, 64 / WIDTHS), np.minimum(1, WIDTHS / 64) ** 0.5, WIDTHS**0.5],
    ids=["independent", "fast", "fast at first", "flat at first", "flat"],
)
def test_healthy_noisy_curves_have_no_floor(trials, shape):
    fit = sup_rates(studies(nested_errors((400, trials)) * shape))
    assert fit.at_floor.any("width").mean() <= 0.02
    assert trials < 20 or fit.rising.any("width").mean() <= 0.03


def test_errors_near_the_references_are_left_out_for_its_own_metric():
    store = results(np.tile(WIDTHS**-0.5, (3, 1)), reference_sup_error=0.01)
    fit = sup_rates(store)
    assert (fit.near_reference == (WIDTHS >= 512)).all()
    assert (fit.fitted == (WIDTHS < 512)).all()
    assert not fit.at_floor.any()
    assert ridgemc.rates(store).fitted.sel(metric="l2_error").all()


@pytest.mark.parametrize("floor", [0, 1 / 2048])
def test_an_error_near_rounding_is_at_the_floor_only_once_it_stops_falling(floor):
    weights = np.where(WIDTHS > 100, 1e4, 1)
    store = exact(np.maximum(1 / WIDTHS, floor), rounding_error=1e-7, weight_norm=weights)
    fit, level = sup_rates(store), floor >= 1 / WIDTHS
    assert (fit.at_floor == level).all()
    assert (fit.near_rounding == (WIDTHS > 100) & ~level).all()
    assert fit.slope == pytest.approx(-1)
    for text in (printed(store), words(ridgemc.plot(store))):
        assert "near rounding" in text
        assert ("floor" in text) == bool(floor)


def test_a_last_drop_to_rounding_is_no_part_of_the_rate():
    fit = sup_rates(exact(np.where(WIDTHS < 4096, 1 / WIDTHS, 1e-12), weight_norm=1e4))
    assert fit.slope == pytest.approx(-1)


def test_a_steep_curve_that_is_near_rounding_throughout_has_a_rate():
    assert sup_rates(exact(WIDTHS**-2.0, weight_norm=1e14)).slope == pytest.approx(-2)


def test_the_fall_before_a_plateau_is_not_called_a_floor():
    fit = sup_rates(exact(np.hypot(WIDTHS**-0.5, 1 / 16)))
    assert not fit.at_floor.sel(width=slice(32)).any()


def test_zero_errors_are_at_the_floor():
    errors = nested_errors((20,)) * (WIDTHS < 512)
    errors[0, -1] = 0.01
    fit = sup_rates(results(errors))
    assert (fit.at_floor == (WIDTHS >= 512)).all()
    assert fit.slope_low < -0.5 < fit.slope_high


def test_local_rates_show_where_a_curve_bends():
    store = results(nested_errors((400,)) * np.minimum(1, 128 / WIDTHS))
    local = ridgemc.local_rates(store).sel(metric="sup_error")
    assert_allclose(local.local_slope.sel(width=[8, 128, 2048]), [-0.5, -1, -1.5], atol=0.06)
    assert (local.local_slope_high - local.local_slope_low < 0.15).all()
    assert sup_rates(store).bends
    assert sup_rates(studies(nested_errors((400, 20)))).bends.mean() < 0.02


def test_local_rates_are_slopes_of_weighted_lines():
    errors, x = nested_errors((5,)), np.log(WIDTHS)
    weights = np.maximum(1 - ((x - x[1]) / np.log(2**3.5)) ** 2, 0)
    expected = np.polyfit(x, np.log(errors.mean(0)), 1, w=np.sqrt(weights))[0]
    local = ridgemc.local_rates(results(errors), bandwidth=3.5)
    assert local.local_slope.sel(metric="sup_error", width=8) == pytest.approx(expected)


def test_local_rates_reach_across_sparse_widths():
    widths = np.array([1, 100, 10**4])
    local = ridgemc.local_rates(results(np.tile(widths**-0.5, (2, 1)), widths))
    assert_allclose(local.local_slope, -0.5)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.integers(0, 2**32), st.integers(1, 6), st.integers(1, 11), st.floats(0, 1), st.floats(0, 1)
)
def test_any_gaps_and_zeros_give_a_number_or_a_statement(seed, trials, widths, gaps, zeros):
    rng = np.random.default_rng(seed)
    errors = nested_errors((4, trials), WIDTHS[:widths], seed)
    errors[rng.uniform(size=errors.shape) < zeros**3] = 0
    errors[rng.uniform(size=errors.shape) < gaps**2] = np.nan
    store = studies(errors, WIDTHS[:widths])
    fit = ridgemc.rates(store)
    assert (fit.slope.notnull() == (fit.note == "")).all()
    assert ((fit.slope_low <= fit.slope_high) == (fit.slope.notnull() & ~fit.deterministic)).all()
    assert not (fit.rising & fit.at_floor).any()
    for quantile in (None, 0.5):
        needed = ridgemc.width_needed(store, 0.1, quantile=quantile)
        width = needed.width_needed
        ordered = (needed.width_needed_low <= width) & (width <= needed.width_needed_high)
        assert (width.notnull() | (needed.note != "")).all()
        assert (ordered == needed.width_needed_low.notnull()).all()
        assert (ordered | (needed.note != "") | fit.deterministic.sel(metric="sup_error")).all()
    assert not np.isinf(ridgemc.local_rates(store).local_slope).any()
    assert_allclose(
        ridgemc.summarize(store).trials.sel(metric="sup_error"), store.sup_error.count("trial")
    )


@pytest.mark.parametrize("wrong", ["relu.zarr", xr.Dataset(), swept({}).isel(trial=0)])
def test_anything_but_results_is_refused(wrong):
    with pytest.raises(ridgemc.InputError):
        ridgemc.rates(wrong)
