import numpy as np
import pandas as pd
import pytest

import ridgemc

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)) * [9, 1, 0.1], columns=[*"uvw"])
MEASURED, FIT = FRAME[:20], FRAME[20:]


@pytest.fixture
def run(tmp_path):
    for name, frame in {"x": MEASURED, "fit": FIT}.items():
        frame.to_csv(tmp_path / f"{name}.csv")
        frame[[*"wuv"]].to_csv(tmp_path / f"{name}_wuv.csv")
    np.save(tmp_path / "x.npy", MEASURED)

    def errors(**keys):
        table = {
            "measure": {"kind": "gaussian", "dim": 3, "variance_decay": 2},
            "inputs": {"kind": "file", "path": "x.csv"},
            "fit": {"kind": "file", "path": "fit_wuv.csv"},
        }
        settings = {"trials": 1, "widths": [8], "activation": "relu", "method": "refit"}
        results = ridgemc.run(ridgemc.Workflow(tmp_path, **settings, **table | keys))
        return results.l2_error.to_numpy().ravel().tolist()

    return errors


def test_the_order_of_named_columns_changes_nothing(run):
    expected = run(inputs=MEASURED.to_numpy(), fit=FIT.to_numpy())
    assert run(inputs=MEASURED, fit=FIT[[*"wuv"]]) == expected
    assert run(sweep={"fit.path": ["fit.csv", "fit_wuv.csv"]}) == expected * 2
    inputs = {"kind": "file", "columns": [*"uvw"]}
    assert run(inputs=inputs, sweep={"inputs.path": ["x_wuv.csv", "x.csv"]}) == expected * 2


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["x.csv", "x_wuv.csv"], "list them in `columns`"),
        (["x.csv", "x.npy"], "two ways"),
        (["x.npy", "x.csv"], "two ways"),
    ],
)
def test_cases_may_not_disagree_about_the_columns(run, paths, message):
    with pytest.raises(ridgemc.InputError, match=message):
        run(sweep={"inputs.path": paths})
