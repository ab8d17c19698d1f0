"""Workflow files as people type them, and what is wrong with them, found before any work."""

import resource
import sys

import numpy as np
import pytest

import plain
import ridgemc
import zoo
from live_runs import finish
from ridgemc.study import plan as planning
from ridgemc.study.preparation import Study

CLEAN = """\
trials = 2
widths = { min = 4, max = 20 }
activation = "relu"

[measure]
kind = "gaussian"
dim = 3

[inputs]
kind = "box"
count = 1000
"""
FILE_INPUTS = 'kind = "box"\ncount = 1000'
GAUSSIAN = 'kind = "gaussian"\ndim = 3'


def load(tmp_path, text):
    (tmp_path / "w.toml").write_bytes(text.encode())
    return ridgemc.Workflow.load(tmp_path / "w.toml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("relu", "ReLU").replace("gaussian", "Gaussian").replace("box", "BOX "),
        CLEAN.upper(),
        CLEAN.replace("1000", "1e3").replace("= 2\n", "= 2.0\n"),
        CLEAN.replace("{ min = 4, max = 20 }", "[20, 4, 16, 8, 8]"),
        'sampler = "IID"\n' + CLEAN + "radius = 1",
    ],
)
def test_spellings_of_one_workflow(tmp_path, text):
    assert load(tmp_path, text).resolved() == load(tmp_path, CLEAN).resolved()
    assert load(tmp_path, text).widths == [4, 8, 16, 20]


def test_a_sweep_supplies_and_overrides_keys(tmp_path):
    sweep = (
        '[sweep]\nmeasure.dim = [1e1, 2]\nActivation = ["TANH"]\n"inputs.kind" = ["box", "ball"]'
    )
    workflow = load(tmp_path, CLEAN.replace("dim = 3", "") + sweep)
    results = ridgemc.run(workflow)
    assert results.sup_error.dims == ("measure_dim", "activation", "inputs_kind", "trial", "width")
    assert results.measure_dim.values.tolist() == [2, 10]
    assert results.input_dim.sel(measure_dim=10, activation="tanh", inputs_kind="ball") == 10
    assert ridgemc.Workflow(**workflow.resolved()).cases == workflow.cases


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("trials", "trails", "trails: unknown key; did you mean 'trials'"),
        ("count", "cont", "inputs.cont: unknown key; did you mean 'count'"),
        ("count = 1000", "", "inputs.count: is missing"),
        ("1000", "0", "inputs.count: must be greater than or equal to 1, not 0"),
        ("1000", "1.5", "inputs.count: must be a valid integer, not 1.5"),
        ("1000", '"many"', "inputs.count: must be a valid integer"),
        ("1000", "true", "inputs.count: must be a valid integer"),
        ("1000", "1e12", "inputs.count: must be less than or equal to 1000000000"),
        ("1000", "inf", "inputs.count: must be a valid integer"),
        ("1000", "5\nradius = nan", "inputs.radius: must be a finite number"),
        ("1000", "5\nCount = 6", "inputs.Count: is given twice"),
        ("1000", "", "cannot be read: Invalid value .at line 11"),
        ("dim = 3", "dim = 1e7", "measure.dim: must be less than"),
        ("dim = 3", "dim = 3\nscale = 1e200", "overflow"),
        (
            '"gaussian"',
            '"gausian"',
            "measure.kind: unknown kind 'gausian'; did you mean 'gaussian'",
        ),
        ('kind = "box"', "", "inputs.kind: is missing"),
        ('"relu"', '"rleu"', "activation: unknown activation 'rleu'; did you mean 'relu'"),
        ('"relu"', "3", "activation: must be a name"),
        ('"relu"', '"none.py:f"', "activation: .*none.py: there is no such file"),
        ("max = 20", "max = 2", "widths.max: must be at least min"),
        ("max = 20", "max = 1e10", "widths.max: must be less than"),
        ("{ min = 4, max = 20 }", "[]", "widths: .*at least 1"),
        ("{ min = 4, max = 20 }", "[4, 0]", "widths.1: must be greater"),
        ("trials = 2", "trials = 1e6\nsweep.seed = [1, 2, 3, 4, 5, 6]", "trials: .* the limit"),
        ("trials = 2", "trials = 2\nsweep.trials = [1]", "sweep.trials: cannot be swept"),
        ("trials = 2", "trials = 2\nsweep.seed = 3", "sweep.seed: must be a list"),
        ("trials = 2", "trials = 2\nsweep.seed = [1, 1.0]", "comes up twice"),
        ("trials = 2", 'trials = 2\nsweep.seed = [1, "a"]', "sweep.seed: must hold only"),
        ("trials = 2", "trials = 2\nsweep.sead = [1]", "sead: unknown key; did you mean 'seed'"),
        ("trials = 2", "trials = 2\nsweep.measure.dim = [1, -1]", "measure.dim: .* not -1"),
        ("trials = 2", "trials = 2\nsweep.activation.x = [1]", "sweep.activation.x: there is no"),
        ("trials = 2", "trials = 2\nfit = 3", "fit: must be a table"),
        ("trials = 2", "trials = 2\nfit.rigde = 0", "fit.rigde: .*did you mean 'ridge'"),
        ("trials = 2", 'trials = 2\nmethod = "greedy"\nfit.pool = 10', "widths: .*fit.pool = 10"),
        ("max = 20 }", 'max = 9000 }\nmethod = "refit"', "widths: .*limited to 8,192"),
        (FILE_INPUTS, 'kind = "sine"\ncount = 1\nmodes = 3', "inputs: modes = 3 must be below"),
        (FILE_INPUTS, 'kind = "file"\npath = "no.npy"', "inputs: .*no.npy: there is no such file"),
        (
            FILE_INPUTS,
            'kind = "file"\npath = "wide.npy"',
            r"inputs: .*wide.npy: the shape is \(2, 4",
        ),
        (FILE_INPUTS, 'kind = "file"\npath = "nan.npy"', "inputs: .*nan.npy: input 1, column 1"),
        (FILE_INPUTS, 'kind = "file"\npath = "net.npz"', "inputs: .*net.npz: .*name one"),
        (FILE_INPUTS, 'kind = "file"\npath = "."', "inputs: "),
        (GAUSSIAN, 'kind = "atoms"\npath = "net.npz"', "measure: .*net.npz: .*saved for 'tanh'"),
        (GAUSSIAN, 'kind = "atoms"\npath = "wide.npy"', "measure: .*wide.npy: cannot be read"),
        (GAUSSIAN, 'kind = "fourier"\npath = "net.npz"\nlength_scale = 1', "no array 'centres'"),
        (GAUSSIAN, 'kind = "ridgelet"\ndim = 1', "measure.dim: must be above alpha"),
        (GAUSSIAN, 'kind = "convolution"', "measure.nodes: give either"),
        (GAUSSIAN, 'kind = "hinge"\nof.kind = "gaussian"', "measure.of.dim: is missing"),
        (GAUSSIAN, 'kind = "python"\nfactory = "mine.py"', "'file.py:function'"),
        (GAUSSIAN, 'kind = "python"\nfactory = "mine.py:fial"', "did you mean 'fail'"),
        (GAUSSIAN, 'kind = "python"\nfactory = "mine.py:fail"', "mine.py, line 2: ZeroDivision"),
        (GAUSSIAN, 'kind = "python"\nfactory = "mine.py:three"', "must return a measure"),
        (GAUSSIAN, 'kind = "python"\nfactory = "mine.py:three"\nparams.n = 1', "keyword.* 'n'"),
    ],
)
def test_a_fault_names_its_file_key_and_cause_and_writes_nothing(tmp_path, old, new, message):
    np.save(tmp_path / "wide.npy", np.ones((2, 4)))
    np.save(tmp_path / "nan.npy", np.full((2, 3), np.nan))
    ridgemc.Network(np.ones((1, 3)), [0], [1], "tanh").save(tmp_path / "net.npz")
    (tmp_path / "mine.py").write_text("def fail():\n    return 1 / 0\ndef three():\n    return 3")
    (tmp_path / "w.toml").write_text(CLEAN.replace(old, new))
    with pytest.raises(ridgemc.InputError, match=rf"w\.toml.*{message}"):
        ridgemc.run(tmp_path / "w.toml", tmp_path / "store")
    assert not (tmp_path / "store").exists()


POINTS = np.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("gaussian", {"method": "refit", "inputs": POINTS}, r"fit: .*add a \[fit\] table"),
        ("gaussian", {"method": "refit", "inputs": POINTS[1:], "fit": POINTS}, "fit: .*include"),
        ("gaussian", {"search_sup": True, "inputs": POINTS}, "search_sup: needs box"),
        ("estimated density", {"search_sup": True}, "search_sup: .*only estimated"),
        ("fourier", {"activation": "tanh"}, "needs the activation cos or cexp"),
    ],
)
def test_what_cannot_be_done_is_refused(name, keys, message):
    with pytest.raises(ridgemc.InputError, match=message):
        ridgemc.run(zoo.workflow(name, **keys))


def test_bad_input_exits_2(tmp_path, command):
    (tmp_path / "w.toml").write_text(CLEAN.replace("dim", "dims"))
    for verb in ("run", "plan"):
        assert "w.toml: measure.dims: unknown key" in command(verb, "w.toml", status=2).stderr
    assert "no such file" in command("run", "none.toml", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["w.toml"]


def test_a_task_that_cannot_fit_is_refused_under_a_cap(tmp_path, command):
    text = CLEAN.replace("max = 20 }", 'max = 8192 }\nmethod = "refit"')
    (tmp_path / "w.toml").write_text(text)

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (5 * 2**29,) * 2)

    done = command("run", "w.toml", status=2, preexec_fn=cap, timeout=60)
    assert "lower the largest width" in done.stderr


def test_the_plan_grows_with_the_study(tmp_path):
    small = ridgemc.plan(plain.WORKFLOWS / "relu.toml")
    large = ridgemc.plan(load(tmp_path, CLEAN.replace("1000", "1e9").replace("20", "1e9")))
    assert (small.cases, small.trials, len(small.widths)) == (4, 20, 11)
    assert large.tasks > 1000 * small.tasks
    assert large.seconds > 10**6 * small.seconds
    assert large.bytes_per_task < 2**28


@pytest.mark.parametrize(("gibibytes", "cards", "workers"), [(999, 0, 64), (8, 0, 3), (999, 4, 4)])
def test_default_workers_fit_the_memory_and_the_cards(monkeypatch, gibibytes, cards, workers):
    monkeypatch.setattr(planning, "core_count", lambda: 64)
    monkeypatch.setattr(planning, "card_count", lambda: cards)
    monkeypatch.setattr(planning, "_memory_limit", lambda: gibibytes << 30)
    keys = {"method": "refit", "widths": [8192], "device": "cuda" if cards else "cpu"}
    study = Study(zoo.workflow("gaussian", **keys))
    assert planning.suited_workers(study) == workers


MANY_CASES = """
import resource, sys, ridgemc
keys = dict(measure=dict(kind="gaussian", dim=10_000), inputs=dict(kind="box", count=100))
sweep = {"seed": range(int(sys.argv[1]))}
workflow = ridgemc.Workflow(trials=1, widths=[4], activation="relu", sweep=sweep, **keys)
results = ridgemc.run(workflow)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10, results.l2_error.values[-1].item())
"""


@pytest.mark.slow
def test_the_drivers_memory_does_not_grow_with_the_cases():
    few, many = (
        finish(sys.executable, "-c", MANY_CASES, count).stdout.split() for count in (12, 36)
    )
    assert int(many[0]) - int(few[0]) < 24 * 16 / 3  # each case holds 16 MiB
    alone = {
        "measure": {"kind": "gaussian", "dim": 10_000},
        "inputs": {"kind": "box", "count": 100},
    }
    assert ridgemc.run(zoo.workflow("gaussian", seed=35, widths=[4], **alone)).l2_error[0] == float(
        many[1]
    )


def test_a_file_that_changes_before_its_case_is_due_stops_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("ridgemc.study.preparation._KEPT_BYTES", -(2**40))
    for name in "ab":
        ridgemc.Network([[1.0]], [0], [1], "relu").save(tmp_path / f"{name}.npz")
    keys = {"measure": {"kind": "atoms"}, "inputs": zoo.BOX, "activation": "relu", "widths": [4]}
    workflow = ridgemc.Workflow(
        tmp_path, trials=1, sweep={"measure.path": ["a.npz", "b.npz"]}, **keys
    )
    other = ridgemc.Network([[2.0]], [0], [1], "relu")
    with pytest.raises(ridgemc.RunError, match=r"since the run began, .* a\.npz have changed"):
        ridgemc.run(workflow, progress=lambda share: other.save(tmp_path / "a.npz"))
