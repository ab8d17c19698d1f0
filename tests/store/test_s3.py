"""Stores and inputs on object storage, against moto's server on loopback."""

import io
import os
import socket
import sys
import threading
import time
import uuid
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import s3fs
import xarray as xr
import zarr

import ridgemc
from live_runs import RIDGEMC, assert_same_bits, finish, free_port, started, wait_until
from ridgemc.inputs import given
from ridgemc.store import lease
from ridgemc.store.locations import storage_at
from ridgemc.store.storage import LOCK


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    port, absent = free_port(), str(tmp_path_factory.mktemp("aws") / "absent")
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": absent,
        "AWS_SHARED_CREDENTIALS_FILE": absent,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        with started(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port):
            wait_until(is_up)
            files = s3fs.S3FileSystem(use_listings_cache=False)
            files.mkdir("bucket")
            yield files


@pytest.fixture
def url(files):
    return f"s3://bucket/{uuid.uuid4().hex}"


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.2)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 2)


class Relay(BaseHTTPRequestHandler):
    """Passes requests on to moto, but first gives the answers of Amazon's that a test has set."""

    protocol_version = "HTTP/1.1"

    def relay(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        planted, headers = self.server.answers.get(self.command), {}
        if planted and not self.server.writes_through:
            status, body = planted.pop(0)
        else:
            moto = HTTPConnection(self.server.moto)
            moto.request(self.command, self.path, content, dict(self.headers))
            answer = moto.getresponse()
            status, body = planted.pop(0) if planted else (answer.status, answer.read())
            headers = {key: answer.headers[key] for key in answer.headers}
            moto.close()
        self.send_response_only(status)
        for key, value in (headers | {"Content-Length": len(body), "Connection": "close"}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_HEAD = do_DELETE = relay


@pytest.fixture
def amazon(files, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.moto = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
        server.answers, server.writes_through = {}, False
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(s3fs.S3FileSystem, "cachable", False)
        s3fs.S3FileSystem.clear_instance_cache()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def refusal(status, code):
    return status, f"<Error><Code>{code}</Code><Message>planted {code}</Message></Error>".encode()


@pytest.mark.parametrize("code", ["InvalidArgument", "InvalidRequest"])
def test_a_refused_write_is_not_blamed_on_another_run(study, amazon, url, code):
    amazon.answers["PUT"] = [refusal(400, code)]
    with pytest.raises(ridgemc.InputError, match=f"cannot be written: planted {code}"):
        ridgemc.run(study.workflow, url)


def test_conflicts_are_retried_but_not_for_ever(amazon, url):
    place, conflict = storage_at(url), refusal(409, "ConditionalRequestConflict")
    amazon.answers["PUT"] = [conflict] * 2
    with place.lock():
        assert not amazon.answers["PUT"]
        place.write("key", b"value")
    assert place.read("key") == b"value"
    amazon.answers["PUT"] = [conflict] * 10
    with pytest.raises(ridgemc.InputError, match="planted Conditional"):
        place.lock().__enter__()


def test_a_lease_is_held_though_the_answer_to_its_write_was_lost(amazon, url):
    amazon.answers["PUT"], amazon.writes_through = [refusal(500, "InternalError")], True
    place = storage_at(url)
    with place.lock():
        assert not amazon.answers["PUT"]
        place.write("key", b"value")
    assert place.read("key") == b"value"


def test_an_empty_page_of_a_listing_is_not_an_empty_place(files, amazon, url):
    def page(body):
        return 200, f"<ListBucketResult>{body}</ListBucketResult>".encode()

    place = storage_at(url)
    amazon.answers["GET"] = [
        page("<IsTruncated>true</IsTruncated><NextContinuationToken>1</NextContinuationToken>"),
        page(f"<Contents><Key>{url.rpartition('/')[2]}/notes.txt</Key></Contents>"),
    ]
    assert not place.is_vacant()


def test_a_store_is_made_extended_and_repaired(study, files, url):
    study.resize(trials=5)
    ridgemc.run(study.workflow, url)
    study.resize(trials=8, widths=(10, 50, 100, 1000))
    expected = study.undisturbed()
    ridgemc.run(study.workflow, url)
    assert len(study.calls()) == 3

    files.pipe(f"{url}/l2_error/c/0/0/0", b"damage")
    with pytest.raises(ridgemc.RunError, match="l2_error/c/0/0/0"):
        ridgemc.open(url)
    ridgemc.run(study.workflow, url)
    assert_same_bits(ridgemc.open(url), expected)
    assert_same_bits(xr.open_zarr(url).load().sortby("width"), expected)
    assert not files.exists(f"{url}/{LOCK}")


def test_a_living_lease_is_respected_and_a_dead_one_expires(files, url, short_lease):
    with storage_at(url).lock(), pytest.raises(ridgemc.InputError, match="another run"):
        storage_at(url).lock().__enter__()
    files.pipe(f"{url}/{LOCK}", b"left by a killed run")
    place = storage_at(url)
    with place.lock():
        place.write("key", b"value")
    assert place.read_all(["key", LOCK]) == {"key": b"value"}


def test_a_run_that_lost_its_lease_writes_no_more(files, url, short_lease):
    place = storage_at(url)
    with place.lock():
        files.pipe(f"{url}/{LOCK}", b"taken over")
        time.sleep(lease.EXPIRY_SECONDS / 2)
        with pytest.raises(ridgemc.RunError, match="lost its lease"):
            place.write("key", b"value")
    assert place.read_all(["key", LOCK]) == {LOCK: b"taken over"}


def test_of_two_runs_that_saw_the_same_lease_one_loses(files, url):
    first, second = storage_at(url).lock(), storage_at(url).lock()
    assert [first._replace(None), second._replace(None)] == [True, False]
    seen = second._look()
    assert [first._replace(seen), second._replace(seen)] == [True, False]


@pytest.mark.slow
def test_a_killed_run_leaves_no_lock_to_clear(study, files, url):
    study.resize(trials=600)
    expected = study.undisturbed()
    study.control(hang=400)
    command = (*RIDGEMC, "run", study.workflow, "--store", url)
    with started(*command):
        wait_until(lambda: files.exists(f"{url}/weight_norm/c/0/0/0"))
        second = finish(*command)
        assert second.returncode == 2
        assert "another run is writing" in second.stderr
    finished = ridgemc.open(url).weight_norm.values.ravel()
    study.control()
    assert finish(*command).returncode == 0
    study.assert_none_repeated(finished)
    assert_same_bits(ridgemc.open(url), expected)
    assert finish(*RIDGEMC, "status", url).returncode == 0


def test_bad_places_are_named(study, files, url, monkeypatch):
    files.pipe(f"{url}/notes.txt", b"mine")
    for store, cause in [
        (url, "not a ridgemc store"),
        ("s3://absent/store", "bucket does not exist"),
        ("s3://", "cannot be reached"),
        ("ftp://127.0.0.1/store", "only paths and s3://"),
    ]:
        with pytest.raises(ridgemc.InputError, match=cause):
            ridgemc.run(study.workflow, store)
    assert len(files.find(url)) == 1
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(ridgemc.InputError, match=r"pip install '\.\[s3\]'"):
        ridgemc.open(url)


def on_inputs(inputs):
    measure = {"kind": "gaussian", "dim": 2, "variance_decay": 1}
    table = {"seed": 1, "trials": 2, "widths": [8], "activation": "relu", "measure": measure}
    return ridgemc.run(ridgemc.Workflow(**table, inputs=inputs))


def test_inputs_come_from_object_storage(files, url, monkeypatch):
    x, npy, csv = np.random.default_rng(0).normal(size=(300, 2)), io.BytesIO(), io.BytesIO()
    np.save(npy, x)
    np.savetxt(csv, x, delimiter=",")
    files.pipe({f"{url}/x.npy": npy.getvalue(), f"{url}/x.csv": csv.getvalue()})
    zarr.create_array(f"{url}/x.zarr", data=x, chunks=(100, 2))
    expected = on_inputs(x)
    for name in ("x.npy", "x.csv", "x.zarr"):
        assert_same_bits(on_inputs({"kind": "file", "path": f"{url}/{name}"}), expected)
        with pytest.raises(ridgemc.InputError, match=f"absent/{name}"):
            on_inputs({"kind": "file", "path": f"{url}/absent/{name}"})

    monkeypatch.setattr(given, "SENT_BYTES", 100)  # now each task reads its own block
    assert_same_bits(on_inputs({"kind": "file", "path": f"{url}/x.zarr"}), expected)
    with pytest.raises(ridgemc.InputError, match="must be Zarr"):
        on_inputs({"kind": "file", "path": f"{url}/x.npy"})
