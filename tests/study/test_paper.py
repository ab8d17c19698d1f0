"""The paper's table, and the exact identity that is the sharpest test of a sampler."""

import runpy

import numpy as np
import pytest

import plain
import ridgemc

paper = runpy.run_path(plain.WORKFLOWS.parent / "benchmarks" / "paper.py")


@pytest.mark.parametrize("experiment", list(paper["PAPER"]))
@pytest.mark.slow
def test_the_papers_table(experiment):
    rows = paper["compare"](experiment)
    assert len(rows) >= 3
    assert [row for row in rows if not row.agrees] == []


class Inflated(ridgemc.Gaussian):
    def draw_in_span(self, source):
        neurons = super().draw_in_span(source)
        return neurons._replace(v=1.03 * neurons.v)


def standard_errors_from_the_identity(measure):
    """Under ReLU, E β(a · x)² = s / 2 and f(x)² = s / 2π, for s = ⟨Qx, x⟩."""
    x = np.random.default_rng(0).uniform(-1, 1, (30, 50))
    s = x**2 @ np.arange(1, 51.0) ** -1
    keys = {"measure": measure, "inputs": x, "activation": "relu"}
    results = ridgemc.run(ridgemc.Workflow(trials=1000, widths=[1, 7, 1000], **keys))
    scaled = results.l2_error**2 * results.width / np.mean(s / 2 - s / (2 * np.pi))
    return abs(scaled.mean("trial") - 1) / (scaled.std("trial") / 1000**0.5)


def test_the_l2_identity_holds_and_a_planted_bias_breaks_it():
    assert standard_errors_from_the_identity(ridgemc.Gaussian(50, variance_decay=1)).max() < 5
    assert standard_errors_from_the_identity(Inflated(50, variance_decay=1)).max() > 5
