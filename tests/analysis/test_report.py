"""Reports as tables, JSON, CSV and a page."""

import csv
import io
import json
import shutil
import subprocess
import sys
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest

import ridgemc
from analysis.synthetic import HOSTILE, nested_errors, results, swept
from ridgemc.analysis.formats import as_csv, as_json
from ridgemc.analysis.page import as_html
from ridgemc.analysis.report import Report, Target
from ridgemc.cli.tables import format_report, print_summary


def csv_rows(reports):
    return list(csv.DictReader(io.StringIO(as_csv(reports))))


def test_the_summary_is_a_table_of_errors_and_slopes(capsys):
    widths = np.array([4, 16, 64, 256])
    print_summary(results([[2], [4]] / widths, widths, reference_l2_error=1e-3, input_count=50))
    assert capsys.readouterr().out.splitlines() == [
        "Mean errors and rates",
        "metric     trials       N=4     N=256   slope      95% interval",
        "sup_error       2  7.50e-01  1.17e-02  -1.000  -1.000 to -1.000",
        "l2_error        2  2.50e-01  3.91e-03  -1.000  -1.000 to -1.000  "
        "near the reference's error at N=256",
        "sup_error is the maximum over 50 sampled inputs, a lower bound on the supremum.",
        "l2_error is the root mean square over 50 sampled inputs.",
    ]


def test_the_summary_of_a_wide_sweep_stays_short(capsys):
    print_summary(swept({"seed": range(100)}, trials=2))
    assert "140 more rows" in capsys.readouterr().out.splitlines()[62]


def test_tables_load_no_slow_library():
    code = "import sys, ridgemc.cli.tables; print({'matplotlib', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_control_characters_do_not_reach_the_terminal():
    text = format_report("a.zarr", Report(swept({"name": ["\x1b[2J\n", "{0}[bold]"]})))
    assert r"\x1b[2J\n" in text
    assert "{0}[bold]" in text


def test_json_has_typed_labels_and_null_for_what_is_unknown():
    store = swept({"measure_dim": [10, 100], "flag": [False, True]})
    store.sup_error[1, 1] = store.l2_error[1, 1] = np.nan
    text = as_json({"a.zarr": Report(store, Target(0.05, "l2_error"))})
    records = json.loads(text, parse_constant=pytest.fail)
    assert len(records) == 8
    case = {"measure_dim": 10, "flag": True, "metric": "l2_error"}
    assert case.items() <= records[3].items()
    assert records[3]["flag"] is True
    assert records[3]["slope_low"] == ridgemc.rates(store).slope_low.sel(case)
    needed = ridgemc.width_needed(store, 0.05, "l2_error").width_needed[0, 1]
    assert repr(records[3]["width_needed"]) == repr(int(needed))
    assert (records[7]["slope"], records[7]["note"]) == (None, "not computed")


def test_a_metric_is_reported_only_for_the_cases_it_applies_to():
    errors = nested_errors((2, 5))
    searched = errors * np.array([np.nan, 1.5])[:, None, None]
    report = Report(results(errors, sweep={"search_sup": [False, True]}, sup_searched=searched))
    assert [r["search_sup"] for r in report.records if r["metric"] == "sup_searched"] == [True]
    assert len(csv_rows({"a": report})) == 5 * 11
    assert not report.completeness


def test_csv_is_tidy_across_stores_with_different_sweeps():
    first, second = swept({"measure_dim": [10, 100]}), swept({"sampler": ["sobol"]})
    rows = csv_rows({"a": Report(first), "b": Report(second, Target(0.1))})
    keys = ["store", "measure_dim", "sampler", "metric", "width"]
    assert list(rows[0])[:5] == keys
    by_key = {tuple(row[key] for key in keys): row for row in rows}
    assert len(by_key) == len(rows) == 3 * 2 * 11
    row = by_key["a", "100", "", "l2_error", "64"]
    errors = first.l2_error.sel(measure_dim=100, width=64)
    assert float(row["mean_error"]) == pytest.approx(errors.mean())
    assert float(row["error_q90"]) == pytest.approx(errors.quantile(0.9))
    assert float(row["slope"]) == pytest.approx(-0.5, abs=0.1)
    assert (row["bound"], row["width_needed"]) == ("", "")


def test_csv_labels_are_never_formulas():
    labels = ["=1+1", "+1", "-1", "@A1", "\t=1", 'a,"b"', "$5"]
    rows = csv_rows({"=store": Report(swept({"name": labels}, trials=2))})
    assert {row["name"] for row in rows} == {*(f"'{text}" for text in labels[:5]), *labels[5:]}
    assert {row["store"] for row in rows} == {"'=store"}


def test_a_page_with_too_many_panels_keeps_its_tables():
    page = as_html({"<wide>": Report(swept({"a": range(37), "b": range(37)}, trials=2))})
    assert "select fewer cases" in page
    assert page.count("<td>l2_error</td>") == 37 * 37
    assert "<wide>" not in page


@pytest.mark.slow
def test_the_page_works_in_a_browser_with_no_network(tmp_path):
    from playwright.sync_api import sync_playwright

    store = swept({"name": HOSTILE})
    store.sup_error[0, 15:] = np.nan
    reports = {"<b>a</b>.zarr": Report(store, Target(0.01))}
    path = tmp_path / "report.html"
    path.write_text(as_html(reports), encoding="utf-8")
    chromium = shutil.which("chromium")
    assert chromium, "this test needs chromium on the PATH"

    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(offline=True, viewport={"width": 400, "height": 800})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())

        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert not complaints
        assert page.locator("script, b").count() == 0
        assert set(HOSTILE) <= set(page.locator("td").all_inner_texts())
        for text in ("<b>a</b>.zarr", "75 of 80 trials", '"seed": 7', "5e5e", "Lipschitz bound"):
            assert text in page.inner_text("body")
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        source = page.locator("img").nth(1).get_attribute("src")
    figure = ElementTree.fromstring(b64decode(source.partition(",")[2]))
    assert set(HOSTILE) <= {text.text for text in figure.findall(".//{*}text")}
