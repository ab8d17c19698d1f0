import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.stats import qmc

from ridgemc.sampling import Independent, sobol
from ridgemc.sampling.normals import standard_normals
from ridgemc.sampling.pairwise import PairwiseSum
from ridgemc.sampling.sobol import Sobol
from ridgemc.sampling.streams import Stream


def test_direction_numbers_give_scipys_points():
    numbers, engine = sobol.direction_numbers(), qmc.Sobol(sobol.COLUMNS, scramble=False, bits=32)
    for bit in range(17):  # in Gray code order, point 2^(bit + 1) − 1 is direction number `bit`
        engine.fast_forward(2 ** (bit + 1) - 1 - engine.num_generated)
        np.testing.assert_array_equal(engine.random(1)[0], numbers[:, bit] / 2.0**64)


@pytest.mark.parametrize("start", [0, 256, 2**29])
def test_every_block_is_a_net(start):
    points = Sobol(Stream(1), start, 256).uniforms(40)
    assert (np.arange(256) == np.sort((points * 256).astype(int), axis=0).T).all()
    for rows in (2, 16, 64):
        cells = (points[:, :2] * [rows, 256 // rows]).astype(int)
        assert len(np.unique(cells, axis=0)) == 256


def test_blocks_continue_one_sequence():
    whole = Sobol(Stream(1), 0, 1024).normals(5)
    parts = [Sobol(Stream(1), start, 128).normals(5) for start in range(0, 1024, 128)]
    np.testing.assert_array_equal(np.concatenate(parts), whole)


def test_scrambled_points_are_uniform_and_new_for_each_trial():
    firsts = np.array([Sobol(Stream(0, (trial,)), 0, 4).uniforms(2)[3] for trial in range(2000)])
    counts, *_ = np.histogram2d(*firsts.T, bins=4, range=[(0, 1)] * 2)
    assert abs(counts - 125).max() < 5 * 125**0.5


@pytest.mark.parametrize("sampler", [Independent, Sobol])
@given(count=st.integers(1, 64))
def test_a_row_does_not_depend_on_later_rows(sampler, count):
    def requests(rows):
        source = sampler(Stream(2), 64, rows)
        first = source.uniforms(1)
        branch = source.branch(1, first[:, 0] < 0.5).normals(2)
        return first, source.gammas(1.5), source.normals(1030), source.uniforms(3), branch

    for short, long in zip(requests(count), requests(64), strict=True):
        np.testing.assert_array_equal(short, long[: len(short)])


def test_coordinates_past_the_net_are_independent_normals():
    normals = Sobol(Stream(3), 0, 1024).normals(sobol.COLUMNS + 100)
    means = normals.mean(axis=0) * 32
    assert means[: sobol.COLUMNS].std() < 0.05
    assert 0.7 < means[sobol.COLUMNS :].std() < 1.3


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=70), st.integers(0, 4))
def test_a_pairwise_sum_ignores_how_it_was_shared_out(terms, power):
    def total(items):
        tree = PairwiseSum()
        for item in items[:-1]:
            tree.push(item)
        return tree.ending_with(items[-1])

    size = 2**power
    assert total([total(terms[i : i + size]) for i in range(0, len(terms), size)]) == total(terms)
    assert total(terms) == pytest.approx(sum(terms), abs=1e-6)


def test_normals_are_the_box_muller_transform_of_the_uniforms():
    radii, turns = Stream(4).generator().random((2**15, 2, 16)).transpose(1, 0, 2)
    points = np.sqrt(-2 * np.log1p(-radii)) * np.exp(2j * np.pi * turns)
    normals = standard_normals(Stream(4).generator(), 2**20, 1)[:, 0]
    np.testing.assert_allclose(normals, np.hstack([points.real, points.imag]).ravel(), atol=1e-14)
    assert stats.kstest(normals, "norm").pvalue > 1e-6


def test_extreme_uniforms_give_finite_normals():
    class Extremes:
        def random(self, shape):
            return np.resize([0, 1 - 2.0**-53], shape)

    normals = standard_normals(Extremes(), 1, 2)
    np.testing.assert_allclose(normals, [[0, np.sqrt(106 * np.log(2))]], rtol=1e-15)
