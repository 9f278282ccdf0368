import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from kgdgl.data import downloads as benchmarks

TRAIN, TEST = b"a\tr\tb\n", b"b\tr\ta\n"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def served():
    """A local server, and the files that it has."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", files
        server.shutdown()


@pytest.fixture
def fetch(kgdgl, served, monkeypatch):
    address, files = served
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("Tiny/test.txt", TEST)
        archive.writestr("Tiny/unwanted.txt", "")
    files |= {"/o/r/train.txt": TRAIN, "/o/z/tiny.zip": buffer.getvalue()}
    sources = [
        {"folder": "o/r", "files": {"train.txt": sha256(TRAIN)}},
        {
            "folder": "o/z",
            "files": {"test.txt": sha256(TEST)},
            "archive": ["tiny.zip", sha256(buffer.getvalue())],
        },
    ]
    monkeypatch.setitem(benchmarks.BENCHMARKS, "tiny", {"about": "", "credit": "", "sources": sources})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda name="tiny": kgdgl(f"fetch {name} --cache cache --mirror {address}")


def cached():
    return {str(file): file.read_bytes() for file in Path("cache").rglob("*") if file.is_file()}


def test_files_are_downloaded_once_and_the_folder_is_printed(fetch, served):
    assert fetch().out == "cache/tiny\n"
    assert cached() == {"cache/tiny/train.txt": TRAIN, "cache/tiny/test.txt": TEST}
    served[1].clear()
    assert fetch().out == "cache/tiny\n"


@pytest.mark.parametrize(("files", "cause"), [({"/o/r/train.txt": b"other"}, "checksum"), ({}, "404")])
def test_a_bad_download_leaves_nothing(fetch, served, files, cause):
    served[1].clear()
    served[1].update(files)
    outcome = fetch()
    assert (outcome.status, cached()) == (1, {})
    assert cause in outcome.err


def test_a_file_that_the_user_changed_is_not_replaced(fetch):
    fetch()
    Path("cache/tiny/train.txt").write_bytes(b"mine")
    assert "train.txt differs" in fetch().refusal()
    assert cached()["cache/tiny/train.txt"] == b"mine"


def test_a_mistyped_name_gets_the_nearest(fetch):
    assert "'fb15k-237'" in fetch("fb15k237").refusal()


@pytest.mark.parametrize("name", list(benchmarks.BENCHMARKS))
def test_the_checksums_are_those_of_the_published_files(public_data, name):
    sources = benchmarks.BENCHMARKS[name]["sources"]
    listed = {file: checksum for source in sources for file, checksum in source["files"].items()}
    assert listed == {file.name: sha256(file.read_bytes()) for file in (public_data / name).iterdir()}
