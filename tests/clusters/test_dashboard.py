"""Dask's dashboard, in a browser, during a run."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from live_runs import listening, started, wait_until

STREAMED_TASKS = """
[...(window.Bokeh?.documents[0]?.all_models ?? [])]
    .find(model => model.type == "ColumnDataSource" && model.data.worker_thread)?.data.name
"""


@pytest.mark.slow
def test_the_printed_address_shows_the_stream_of_tasks(study, tmp_path):
    chromium, log = shutil.which("chromium"), tmp_path / "log"
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    study.resize(trials=10_000)
    study.control(pause=0.02)
    with (
        started(*study.command("--cluster=local", "--workers=2"), log=log) as run,
        sync_playwright() as playwright,
    ):
        printed = wait_until(lambda: re.search(r"the dashboard is at (\S+)", log.read_text()))
        assert {address.ip for address in listening(run)} == {"127.0.0.1"}
        flags = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        page.goto(printed[1])
        names = wait_until(lambda: page.evaluate(STREAMED_TASKS), seconds=120, step=0.5)
    assert not [name for name in names if re.search("[0-9a-f]{8}", name)]
