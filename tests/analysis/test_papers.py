"""Figures against a swept key, grids of panels, labels, and LaTeX."""

import shutil
import subprocess

import numpy as np
import pytest

import ridgemc
from ridgemc.analysis.latex import as_latex
from ridgemc.analysis.report import Report, Target

HOSTILE = ["[1]*", r"\input{x} $a_b^c$ & 100% #1 ~", '--<é>|ß"Γλ 中\n\\\\', "}{ !`"]


@pytest.fixture(scope="module")
def results():
    sweep = {
        "measure.dim": [2, 20, 200],
        "sampler": ["iid", "sobol"],
        "activation": ["relu", "cos"],
    }
    keys = {"measure": {"kind": "gaussian"}, "inputs": {"kind": "ball", "count": 20}}
    return ridgemc.run(ridgemc.Workflow(trials=6, widths=[4, 16, 64], sweep=sweep, **keys))


@pytest.mark.parametrize("y", ["error", "slope", "constant"])
def test_points_and_bars_are_the_statistics(results, y):
    chosen = {"sampler": "sobol", "activation": "cos"}
    figure = ridgemc.plot_against(
        results.sel({k: [v] for k, v in chosen.items()}), "measure.dim", y
    )
    found = ridgemc.summarize(results).sel(width=64) if y == "error" else ridgemc.rates(results)
    found, name = found.sel(chosen | {"metric": "sup_error"}), y.replace("error", "mean_error")
    line, _, [bars] = figure.axes[0].containers[0]
    np.testing.assert_allclose(line.get_xydata(), np.c_[[2, 20, 200], found[name]])
    ends = np.c_[found[f"{name}_low"], found[f"{name}_high"]]
    np.testing.assert_allclose(np.array(bars.get_segments())[..., 1], ends)
    assert figure.axes[0].get_xlabel() == "dimension"


def test_the_constants_interval_is_a_jackknife_of_plain_fits(results):
    case = results.isel(measure_dim=0, sampler=0, activation=0)
    errors, found = case.l2_error.values, ridgemc.rates(case).sel(metric="l2_error")
    whole, *others = (
        np.polyfit(np.log([4, 16, 64]), np.log(np.delete(errors, left, 0).mean(axis=0)), 1)[1]
        for left in [[], *range(6)]
    )
    half = 2.570582 * np.sqrt(5 / 6 * np.sum((np.array(others) - whole) ** 2))
    np.testing.assert_allclose(
        [found.constant_low, found.constant_high], np.exp([whole - half, whole + half]), 1e-6
    )


def test_the_distribution_has_a_step_at_each_trials_error(results):
    case = results.isel(measure_dim=[1], sampler=[0], activation=[0])
    [line] = ridgemc.plot_distribution(case, "l2_error", width=16, relative=True).axes[0].lines
    expected = np.sort((case.l2_error.sel(width=16) / case.reference_l2).values.ravel())
    np.testing.assert_allclose(line.get_xdata()[1:], expected)


@pytest.mark.parametrize(
    ("keys", "shape", "second"),
    [
        ({}, (3, 2), "d = 2, activation = $R$"),
        ({"rows": "activation"}, (2, 3), "activation = cos, d = 20"),
    ],
)
def test_two_keys_make_rows_and_columns_with_the_users_labels(results, keys, shape, second):
    labels = {"measure.dim": "d", "relu": "$R$", "y": "worst error"}
    axes = ridgemc.plot(results, labels=labels, **keys).axes
    assert axes[0].get_subplotspec().get_geometry()[:2] == shape
    assert (axes[1].get_title(), axes[0].get_ylabel()) == (second, "worst error")
    with pytest.raises(ridgemc.InputError, match="did you mean 'sampler'"):
        ridgemc.plot(results, labels={"samplr": "s"})


def test_the_commands(tmp_path, command):
    keys = {"measure": {"kind": "gaussian"}, "inputs": {"kind": "box", "count": 9}, "trials": 3}
    study = ridgemc.Workflow(
        activation="relu", widths=[4, 8, 16], sweep={"measure.dim": [2, 3]}, **keys
    )
    results = ridgemc.run(study, tmp_path / "s").sel(measure_dim=2)
    command("plot", "s", "--x", "measure.dim", "--width", 8, "--label", "x=size", "-o", "f.svg")
    assert all(text in (tmp_path / "f.svg").read_text() for text in (">size<", "at N = 8"))
    printed = command("report", "s", "--relative", "--constant", "--latex", "t.tex").stdout
    assert f"{results.l2_error.sel(width=4).mean() / results.reference_l2:.2e}" in printed
    constant = ridgemc.rates(results).constant_low.sel(metric="l2_error") / results.reference_l2
    assert f"{constant:.3g} to" in (tmp_path / "t.tex").read_text()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_hostile_labels_compile_and_stay_text(results, tmp_path):
    hostile = results.assign_coords(sampler=HOSTILE[:2], activation=HOSTILE[2:])
    report = Report(hostile.isel(measure_dim=[0]), Target(0.01), True, True)
    tables = as_latex({"a_b": report, "c": report}, {"sampler": HOSTILE[1]})
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{preamble}\n{tables}\\end{{document}}", "ascii")
    for line in (["pdflatex", "-halt-on-error", "t.tex"], ["pdftotext", "-layout", "t.pdf"]):
        subprocess.run(line, cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    text = (tmp_path / "t.txt").read_text()
    assert all(each in text for each in ("[1]*", r"\input{x}", "& 100% #1", "U+4E2D", "--<"))
