import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

import ridgemc
from input_files import X, build, read
from ridgemc.inputs import given as given_inputs
from ridgemc.networks.spaces import Space


@pytest.mark.parametrize("kind", ["box", "ball"])
@given(start=st.integers(0, 2999), length=st.integers(1, 3000))
def test_any_rows_are_those_of_the_whole(kind, start, length):
    points = build(Space(300), kind=kind, count=6000, decay=1)
    np.testing.assert_array_equal(
        points.rows(start, start + length), points.rows(0, 6000)[start : start + length]
    )


def test_a_box_is_filled_evenly():
    box = build(Space(3), kind="box", count=40_000, decay=1, radius=2)
    u = box.rows(0, box.count) / [2, 1, 2 / 3]
    assert 0.999 < abs(u).max() <= 1
    np.testing.assert_allclose(u.T @ u / len(u), np.eye(3) / 3, atol=5 / 3 / 200)
    assert box.largest_square == pytest.approx(4 + 1 + 4 / 9)


def test_a_ball_is_filled_evenly():
    ball = build(Space(3), kind="ball", count=40_000, radius=2)
    volumes = (np.linalg.norm(ball.rows(0, ball.count), axis=1) / 2) ** 3
    assert volumes.max() <= 1
    assert volumes.mean() == pytest.approx(0.5, abs=5 / 12**0.5 / 200)
    assert ball.largest_square == 4


@pytest.mark.parametrize("axes", [1, 2])
def test_sine_inputs_have_the_same_norms_on_every_grid(axes):
    found = []
    for nodes in (6, 50):
        space = Space.on_grid(*[nodes] * axes)
        sines = build(space, kind="sine", count=4, modes=5)
        found.append([*space.norms(sines.rows(0, 4)), sines.largest_square])
    np.testing.assert_allclose(*found)
    assert found[0][-1] == pytest.approx(sum(n**-2 for n in range(1, 6)) ** axes)


@pytest.mark.parametrize("sent_bytes", [0, 2**20])
@pytest.mark.parametrize(
    "saved",
    [np.asfortranarray(X), X.astype(">f8"), X.astype("f2"), X.reshape(3, 1, 3), X.astype(">i2")],
)
def test_arrays_in_any_layout(tmp_path, monkeypatch, saved, sent_bytes):
    monkeypatch.setattr(given_inputs, "SENT_BYTES", sent_bytes)
    np.save(tmp_path / "x.npy", saved)
    zarr.save_array(tmp_path / "x.zarr", saved)
    for name in ("x.npy", "x.zarr"):
        np.testing.assert_array_equal(read(tmp_path / name), saved.reshape(3, 3))


def test_a_vector_is_one_input_or_many_of_dimension_one(tmp_path):
    np.save(tmp_path / "x.npy", X[0])
    assert read(tmp_path / "x.npy", 3).shape == (1, 3)
    assert read(tmp_path / "x.npy", 1).shape == (3, 1)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (X[:, :2], r"shape is \(3, 2\).*dimension 3"),
        (X[:0], "no inputs"),
        (X * [1, np.nan, 1], "input 1, column 2 is nan"),
        (X * 1j, "real numbers"),
        (X.astype(object), "cannot be read"),
        (X.astype(str), "real numbers"),
    ],
)
def test_bad_arrays_are_named(tmp_path, saved, message):
    np.save(tmp_path / "x.npy", saved)
    with pytest.raises(ridgemc.InputError, match=rf"x\.npy: .*{message}"):
        read(tmp_path / "x.npy")
