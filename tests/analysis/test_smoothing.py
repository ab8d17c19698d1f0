import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ridgemc
from ridgemc.analysis.smoothing import choose_bandwidth


def by_definition(x, y, at, bandwidth, degree):
    weights = 0.75 * (1 - ((x - at) / bandwidth) ** 2)
    inside = weights > 0
    if len(np.unique(x[inside])) <= degree:
        return np.nan
    return np.polyfit(x[inside] - at, y[inside], degree, w=np.sqrt(weights[inside]))[-1]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.integers(0, 2**32), st.integers(1, 300), st.floats(0.01, 5), st.sampled_from([0, 1]))
def test_agrees_with_the_defining_formulas(seed, count, bandwidth, degree):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(size=count).round(2), rng.normal(size=count)  # unsorted, with ties
    at = rng.uniform(-0.2, 1.2, 15)
    expected = [by_definition(x, y, point, bandwidth, degree) for point in at]
    assert_allclose(ridgemc.smooth(x, y, at, bandwidth, degree), expected, rtol=1e-7, atol=1e-8)


def test_only_local_linear_reproduces_a_line_at_the_ends():
    x = np.linspace(0, 1, 41)
    line = 2 - 3 * x
    assert_allclose(ridgemc.smooth(x, line, bandwidth=0.3, degree=1), line, atol=1e-13)
    miss = ridgemc.smooth(x, line, bandwidth=0.3, degree=0) - line
    assert miss[0] < -0.3 < 0.3 < miss[-1]
    assert miss[20] == pytest.approx(0, abs=1e-13)


@pytest.mark.parametrize("bandwidth", [1e-3, 1e9])
def test_clusters_far_from_the_origin_keep_their_digits(bandwidth):
    rng = np.random.default_rng(0)
    x = np.concatenate([centre + 1e-4 * rng.uniform(size=500) for centre in (-1e6, 0, 1e6)])
    y = rng.normal(size=len(x))
    expected = [by_definition(x, y, point, bandwidth, 1) for point in x[::100]]
    assert_allclose(ridgemc.smooth(x, y, x[::100], bandwidth), expected, atol=1e-9)


def test_windows_with_too_little_give_nan():
    x, y, at = [0, 1, 2], [5, 7, 4], [-3, 0.5, 1, 1.1, 9]
    assert_allclose(ridgemc.smooth(x, y, at, 0.4, degree=0), [np.nan, np.nan, 7, 7, np.nan])
    assert_allclose(ridgemc.smooth(x, y, at, 0.4, degree=1), [np.nan, np.nan, 7, np.nan, np.nan])


def test_neighbours_on_the_edge_of_the_window_have_no_weight():
    x = np.arange(30) * 0.1
    assert_allclose(ridgemc.smooth(x, np.sin(9 * x), bandwidth=0.1), np.sin(9 * x), atol=1e-12)


def test_the_result_has_the_shape_of_the_points():
    for at in (0.5, [], np.full((2, 3), 0.5)):
        assert ridgemc.smooth([0, 1], [0, 1], at, bandwidth=2).shape == np.shape(at)


@pytest.mark.parametrize("degree", [0, 1])
def test_the_chosen_bandwidth_minimises_the_leave_one_out_error(degree):
    rng = np.random.default_rng(1)
    x = np.linspace(0, 1, 60) + rng.uniform(0, 0.004, 60)
    y = np.sin(8 * x) + 0.3 * rng.normal(size=60)

    def left_out_error(bandwidth):
        fits = [
            by_definition(np.delete(x, i), np.delete(y, i), x[i], bandwidth, degree)
            for i in range(len(x))
        ]
        return np.mean((y - fits) ** 2)

    chosen = choose_bandwidth(x, y, degree)
    assert left_out_error(chosen) < 1.02 * min(map(left_out_error, np.geomspace(0.05, 1, 12)))
    assert_allclose(ridgemc.smooth(x, y, degree=degree), ridgemc.smooth(x, y, x, chosen, degree))


def test_an_isolated_point_does_not_widen_every_window():
    x = np.append(np.linspace(0, 1, 200), 50)
    assert choose_bandwidth(x, np.sin(20 * x)) < 0.1


def test_many_points_need_no_quadratic_matrix():
    rng = np.random.default_rng(2)
    x, y = rng.uniform(size=10**5), rng.normal(size=10**5)
    tracemalloc.start()
    fitted = ridgemc.smooth(x, y, bandwidth=0.3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * x.nbytes
    assert_allclose(fitted[:5], [by_definition(x, y, at, 0.3, 1) for at in x[:5]], atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": [1, 2]}, "one length"),
        ({"x": [], "y": []}, "one length"),
        ({"y": [1, np.nan, 3]}, "y holds a NaN"),
        ({"at": [np.inf]}, "at holds a NaN"),
        ({"bandwidth": 0}, "positive"),
        ({"bandwidth": "wide"}, "positive"),
        ({"degree": 2}, "degree"),
        ({"x": [1, 1, 1]}, "give a bandwidth"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(ridgemc.InputError, match=cause):
        ridgemc.smooth(**{"x": [1, 2, 3], "y": [1, 2, 3]} | arguments)
