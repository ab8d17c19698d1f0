import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats.mstats import hdquantiles

import ridgemc
from analysis.shown import printed, records, words
from analysis.synthetic import WIDTHS, exact, nested_errors, results, studies
from ridgemc.analysis.jackknife import quantile_replicates
from ridgemc.analysis.report import Target

POWER_LAW = results(np.tile(WIDTHS**-0.5, (3, 1)), deterministic=0.0)


def answer(store, *arguments, **options):
    found = ridgemc.width_needed(store, *arguments, **options)
    return [found[f"width_needed{end}"].item() for end in ("_low", "", "_high")]


@pytest.mark.parametrize("width", [1, 3, 4, 100, 256, 4096, 4097, 10**6])
def test_a_power_law_is_inverted_exactly(width):
    assert answer(POWER_LAW, width**-0.5) == [width] * 3
    assert ridgemc.width_needed(POWER_LAW, width**-0.5).extrapolated == (not 4 <= width <= 4096)


def test_a_relative_target_uses_the_metrics_own_norm():
    assert answer(POWER_LAW, 0.05, relative=True)[1] == 100
    assert answer(POWER_LAW, 0.2 / 3, "l2_error", relative=True)[1] == 100


@pytest.mark.parametrize("quantile", [None, 0.5, 0.9])
@pytest.mark.parametrize("width", [100, 30_000])
def test_the_interval_covers_the_true_width(quantile, width):
    truth = nested_errors((10**5,), [width], seed=1)
    target = truth.mean() if quantile is None else np.quantile(truth, quantile)
    found = ridgemc.width_needed(studies(nested_errors((1000, 40))), target, quantile=quantile)
    covered = (found.width_needed_low <= width) & (width <= found.width_needed_high)
    assert 0.915 < covered.mean() < 0.995
    assert found.width_needed.median() == pytest.approx(width, rel=0.1)


def test_quantile_replicates_are_harrell_davis_without_each_trial():
    values = nested_errors((1, 9), [4, 8])
    values[0, 3, 1] = np.nan
    samples = [values[0], *(np.delete(values[0], trial, 0) for trial in range(9))]
    expected = [[hdquantiles(v[~np.isnan(v)], 0.8)[0] for v in sample.T] for sample in samples]
    assert_allclose(quantile_replicates(values, 0.8)[0], expected)


@pytest.mark.parametrize(
    "curve", [np.exp(-WIDTHS / 300), np.maximum(1 - WIDTHS / 768, 0)], ids=["bent", "cliff"]
)
def test_a_bent_curve_with_little_spread_is_certain_only_at_its_widths(curve):
    low, width, high = answer(results(curve * np.array([[0.999], [1], [1.001]])), 0.1)
    assert low == 512 < width <= high == 1024


@pytest.mark.parametrize("bottom", [0, 1e-16, 1e-8, 1e-3])
@pytest.mark.parametrize("last", [64, 4096])
def test_no_width_is_interpolated_across_a_sudden_drop(bottom, last):
    errors = nested_errors((20,)) * np.where(WIDTHS < 64, 1, bottom)
    store = results(errors).sel(width=slice(last))
    low, width, high = answer(store, 0.05)
    assert low <= 33 < width == high == 64
    assert "between N=33 and 64" in printed(store, Target(0.05))


def test_a_deterministic_width_is_one_that_was_measured():
    store = exact(WIDTHS**-0.5)
    assert "128  measured; first met between N=65 and 128" in printed(store, Target(0.1))
    assert records(store, Target(0.1))[0]["target_missed_at"] == 64
    assert "4  measured; a narrower width may do" in printed(store, Target(0.9))


@pytest.mark.parametrize("store", [POWER_LAW, exact(WIDTHS**-0.5)], ids=["random", "deterministic"])
@pytest.mark.parametrize("widths", [[128], [64, 128]])
def test_a_measured_width_answers_however_few_there_are(store, widths):
    assert "  128  " in printed(store.sel(width=widths), Target(0.1)).partition("Width needed")[2]


@pytest.mark.parametrize("limit", ["reference_sup_error", "rounding_error"])
def test_a_measured_width_answers_however_small_the_target(limit):
    needed = ridgemc.width_needed(POWER_LAW.assign({limit: 0.05}), 0.1)
    assert needed.width_needed == 128
    assert "too near" in needed.note.item()


def test_a_curve_that_still_falls_near_rounding_is_continued():
    needed = ridgemc.width_needed(exact(WIDTHS**-2.0, weight_norm=1e10), 8192**-2.0)
    assert needed.width_needed == 8192
    assert "near rounding" in needed.note.item()


def test_one_trial_gives_a_width_but_no_interval():
    assert_allclose(answer(POWER_LAW.isel(trial=[0]), 0.1), [np.nan, 100, np.nan])


def test_a_target_above_a_plateau_is_still_found():
    assert answer(results(np.tile(np.maximum(WIDTHS**-0.5, 0.06), (3, 1))), 0.125)[1] == 64


@pytest.mark.parametrize(
    ("store", "options", "statement"),
    [
        (results(np.hypot(nested_errors((50,)), 0.1)), {}, "levels off"),
        (results(np.ones((3, 11))), {}, "too slowly"),
        (results(nested_errors((9,)), reference_sup_error=0.005), {}, "reference"),
        (results(nested_errors((20,))), {"quantile": 0.99}, "100 are needed"),
        (results(nested_errors((9,)), reference_sup=0), {"relative": True}, "f is zero"),
        (POWER_LAW.isel(width=[0, 1]), {}, "too few widths"),
    ],
)
def test_what_cannot_be_known_gives_a_statement(store, options, statement):
    assert statement in ridgemc.width_needed(store, 0.01, **options).note.item()
    assert np.isnan(answer(store, 0.01, **options)).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": 0}, "positive"),
        ({"target": np.nan}, "positive"),
        ({"target": 1, "quantile": 90}, "between 0 and 1"),
        ({"target": 1, "metric": "l2error"}, "did you mean 'l2_error'"),
    ],
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(ridgemc.InputError, match=cause):
        ridgemc.width_needed(POWER_LAW, **options)


def test_any_variable_with_a_title_is_an_error():
    store = POWER_LAW.assign(own=POWER_LAW.sup_error.assign_attrs(title="own error"))
    text = printed(store, Target(0.05, "own", relative=True))
    assert "own is own error" in text
    assert answer(store, 0.05, "own", relative=True)[1] == 100
    assert "mean own error" in words(ridgemc.plot(store, "own"))
