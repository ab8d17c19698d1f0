"""The analysis of real studies, from Python and from the command line."""

import csv
import json
import sys

import numpy as np
import pytest

import ridgemc
from analysis.synthetic import studies
from ridgemc.cli import main


def run(store=None, **keys):
    study = {
        "seed": 1,
        "trials": 20,
        "widths": {"min": 4, "max": 512},
        "activation": "relu",
        "measure": {"kind": "gaussian", "dim": 4, "variance_decay": 2},
        "inputs": {"kind": "box", "count": 32, "decay": 1},
    }
    return ridgemc.run(ridgemc.Workflow(**study | keys), store=store)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    run(folder / "a.zarr", sweep={"inputs.radius": [1.0, 2.0]})
    run(folder / "b.zarr", trials=1)
    return folder


@pytest.fixture(scope="module")
def many():
    return run(trials=50_000)


@pytest.fixture
def command(folder, monkeypatch, capsys):
    def command(line, status=0):
        monkeypatch.setattr(sys, "argv", ["ridgemc", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == status
        return capsys.readouterr()

    monkeypatch.chdir(folder)
    return command


@pytest.mark.slow
def test_the_interval_covers_the_slope_of_many_other_trials(many):
    for metric in ("sup_error", "l2_error"):
        others, errors = np.split(many[metric].values, [10_000])
        widths = many.width.values
        truth = np.polyfit(np.log(widths), np.log(others.mean(0)), 1)[0]
        fit = ridgemc.rates(studies(errors.reshape(2000, 20, -1), widths)).sel(metric="sup_error")
        assert 0.92 < ((fit.slope_low <= truth) & (truth <= fit.slope_high)).mean() < 0.98


@pytest.mark.slow
@pytest.mark.parametrize("quantile", [None, 0.8])
@pytest.mark.parametrize(("target", "extrapolated"), [(0.06, False), (0.015, True)])
def test_a_run_at_the_predicted_width_meets_the_target(many, target, extrapolated, quantile):
    repeats = many.sup_error.values[: 200 * 20].reshape(200, 20, -1)
    needed = ridgemc.width_needed(studies(repeats, many.width.values), target, quantile=quantile)
    assert (needed.extrapolated == extrapolated).mean() > 0.95
    widths = [needed[f"width_needed{end}"].values.astype(int) for end in ("_low", "", "_high")]
    errors = run(seed=2, trials=2000, widths=np.unique(widths).tolist()).sup_error
    reached = errors.mean("trial") if quantile is None else errors.quantile(quantile, "trial")
    low, predicted, high = (reached.sel(width=chosen).values for chosen in widths)
    assert ((low >= target) & (target >= high)).mean() > 0.87  # 0.95, less five standard errors
    assert np.median(predicted) == pytest.approx(target, rel=0.08)


@pytest.mark.slow
def test_a_floor_planted_under_real_errors_is_found():
    results = run(trials=10_000, widths={"min": 4, "max": 4096})
    floor = float(results.sup_error.sel(width=256).mean())
    errors = np.hypot(results.sup_error.values, floor).reshape(200, 50, -1)
    fit = ridgemc.rates(studies(errors)).sel(metric="sup_error")
    assert fit.at_floor.sel(width=4096).mean() > 0.95
    assert fit.slope.median() == pytest.approx(-0.5, abs=0.06)
    healthy = ridgemc.rates(studies(results.sup_error.values.reshape(500, 20, -1)))
    assert healthy.at_floor.any("width").mean() < 0.02


def test_report_compares_stores(command):
    text = command("report a.zarr b.zarr --target 0.05 --relative").out
    for part in ("a.zarr: complete", "too few trials", "relative sup_error 0.05", "extrapolated"):
        assert part in text


def test_report_writes_every_format_at_once(command, folder):
    line = "report a.zarr --case inputs.radius=2 --json --csv out.csv --html out.html"
    records = json.loads(command(line).out)
    assert [(r["inputs_radius"], r["metric"]) for r in records] == [
        (2, "sup_error"),
        (2, "l2_error"),
    ]
    assert all(r["slope_low"] < r["slope"] < r["slope_high"] for r in records)
    with (folder / "out.csv").open(newline="") as file:
        assert [float(row["slope"]) for row in csv.DictReader(file)][::8] == [
            r["slope"] for r in records
        ]
    assert "variance_decay" in (folder / "out.html").read_text(encoding="utf-8")


def test_an_unfinished_store_says_how_much_is_there(command, folder):
    run(folder / "part.zarr", trials=3, widths=list(range(1, 33)))
    (folder / "part.zarr/sup_error/c/0/1").unlink()
    state = "part.zarr: unfinished: 0 of 3 trials, 50% of the errors"
    assert state in command("report part.zarr").out
    assert state in command("plot part.zarr -o part.png").out
    printed = command("report part.zarr --json")
    assert state in printed.err
    assert json.loads(printed.out)[0]["widths_fitted"] == 16


@pytest.mark.parametrize(
    ("options", "drawn"),
    [
        ("--color inputs.radius", "store = b.zarr"),
        ("--local-rates --metric l2_error", "local rate of the L² error"),
        ("--relative --no-bounds", "mean relative sup error"),
    ],
)
def test_plot_compares_stores(command, folder, options, drawn):
    command(f"plot a.zarr b.zarr -o out.SVG {options}")
    assert drawn in (folder / "out.SVG").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("report absent.zarr", "absent.zarr"),
        ("report a.zarr --quantile 0.9", "add --target"),
        ("report a.zarr --target -1", "positive"),
        ("report a.zarr --target 1 --metric sup_searched", "a.zarr: the results hold no metric"),
        ("report a.zarr --csv absent/out.csv", "the folder absent does not exist"),
        ("report a.zarr --html a.zarr", "is a folder"),
        ("report a.zarr --case inputs_radius", "KEY=VALUE"),
        ("report a.zarr --case radius=1", "did you mean 'inputs_radius'"),
        ("report a.zarr --case inputs_radius=3", "no inputs_radius 3; it has [1.0, 2.0]"),
        ("plot a.zarr -o out.jpg", ".png, .svg or .pdf"),
        ("plot b.zarr -o out.png --color sampler", "nothing is swept"),
    ],
)
def test_bad_input_exits_2_with_its_cause(command, line, cause):
    assert cause in command(line, status=2).err
