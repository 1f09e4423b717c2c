"""Installation of data sets from a server on loopback."""

import hashlib
import io
import random
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rul.core.errors import InputError
from rul.sources import cmapss
from rul.sources.datasets import cwru, ims, transfer


def build_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def format_engine_rows(count):
    return "".join(f"{unit} {cycle}{' 0.5' * 24}  \r\n" for unit in range(1, count + 1) for cycle in (1, 2, 3))


PADDING = random.Random(0).randbytes(600_000)
WEB_PAGE = b"\n<!DOCTYPE html><title>Log in</title>"
MEMBERS = {
    "train_FD001.txt": format_engine_rows(3),
    "test_FD001.txt": format_engine_rows(2),
    "RUL_FD001.txt": "7 \n9 \n",
    "readme.txt": "",
}
ARCHIVE = build_zip(
    {"6. Turbofan/CMAPSSData.zip": build_zip(MEMBERS | {"../escaped_FD001.txt": "", "paper.pdf": PADDING})}
)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves nested archives on loopback: the statuses in `errors`, then at most `max_bytes` of `body` per request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * server.supports_ranges
            server.offsets.append(start)
            if server.errors or start >= len(server.body):
                return self.send_error(server.errors.pop() if server.errors else 416)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(server.body) - start))
            self.send_header("Content-Type", server.content_type)
            self.end_headers()
            self.wfile.write(server.body[start:][: server.max_bytes])
            server.errors = server.next_errors
            server.next_errors = []
            return None

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    vars(server).update(
        body=ARCHIVE,
        max_bytes=None,
        supports_ranges=True,
        content_type="application/zip",
        errors=[],
        next_errors=[],
        offsets=[],
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/data.zip"
    checksum = hashlib.sha256(ARCHIVE).hexdigest()
    monkeypatch.setattr(cmapss, "DOWNLOAD", replace(cmapss.DOWNLOAD, url=url, sha256=checksum))
    monkeypatch.setattr(ims, "DOWNLOAD", replace(ims.DOWNLOAD, url=url, sha256=None))
    monkeypatch.setattr(cwru, "BASE_URL", url)
    monkeypatch.setattr(transfer, "RETRY_DELAYS_SECONDS", (0, 0))
    monkeypatch.setenv("RUL_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def list_file_names(directory):
    return sorted(path.name for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock")


def test_parallel_jobs_download_once(server, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        datasets = list(pool.map(lambda _: cmapss.Cmapss().load(), range(4)))
    assert server.offsets == [0]
    assert all(dataset.test.end_age.tolist() == [10, 12] for dataset in datasets)
    assert (
        list_file_names(tmp_path)
        == list_file_names(tmp_path / "cmapss")
        == ["RUL_FD001.txt", "test_FD001.txt", "train_FD001.txt"]
    )


@pytest.mark.parametrize(
    ("overrides", "cause", "request_count"),
    [
        ({"max_bytes": 100_000, "supports_ranges": False}, "was interrupted", 3),
        ({"body": ARCHIVE[::-1]}, "checksum is wrong", 1),
        ({"errors": [404]}, "404 Not Found", 1),
        ({"errors": [503] * 3}, "503 Service Unavailable", 3),
    ],
)
def test_failed_download_names_cause_and_can_be_repeated(server, tmp_path, overrides, cause, request_count):
    vars(server).update(overrides)
    with pytest.raises(InputError, match=cause):
        cmapss.Cmapss().load()
    assert len(server.offsets) == request_count and not (tmp_path / "cmapss").exists()
    server.body = ARCHIVE
    server.max_bytes = None
    assert len(cmapss.Cmapss().load().fleet) == 3


def test_retries_continue_while_bytes_arrive(server):
    server.max_bytes = 2**17
    server.errors = [503]
    assert len(cmapss.Cmapss().load().fleet) == 3
    assert server.offsets == [0, *range(0, len(ARCHIVE), 2**17)]


@pytest.mark.parametrize("max_bytes", [2**17, None])
def test_next_run_resumes_partial_download(server, tmp_path, max_bytes):
    server.max_bytes = 2**17
    server.next_errors = [403]
    with pytest.raises(InputError, match="403"):
        cmapss.Cmapss().load()
    if max_bytes is None:  # the process was killed after the last byte
        (tmp_path / "CMAPSS.zip.part").write_bytes(ARCHIVE)
    server.max_bytes = None
    server.offsets = []
    assert len(cmapss.Cmapss().load().fleet) == 3
    assert server.offsets == [max_bytes or len(ARCHIVE)]


@pytest.mark.parametrize(
    ("body", "content_type", "cause"),
    [(WEB_PAGE, "text/html", "web page"), (WEB_PAGE, "", "web page"), (b"{}", "", "not a .mat file")],
)
def test_web_page_is_not_installed(server, tmp_path, body, content_type, cause):
    server.body = body
    server.content_type = content_type
    with pytest.raises(InputError, match=cause):
        cwru.fetch_file(105)
    server.body = b"MATLAB 5.0"
    server.content_type = ""
    assert cwru.fetch_file(105).read_bytes() == server.body


def test_missing_libarchive_is_reported_before_download(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "libarchive", None)
    with pytest.raises(InputError, match="needs libarchive"):
        ims.fetch_directory(2)
    assert server.offsets == []


def test_only_requested_ims_test_is_extracted(server, tmp_path):
    import libarchive

    inner = tmp_path / "inner.7z"
    with libarchive.file_writer(str(inner), "7zip") as archive:
        for test in ("1st_test", "2nd_test"):
            content = build_zip({f"{test}/snapshot of {test}": "0.1"})
            archive.add_file_from_memory(f"{test}.zip", len(content), content)
    server.body = build_zip({"4. Bearings/IMS.7z": inner.read_bytes()})
    assert list_file_names(ims.fetch_directory(2)) == list_file_names(tmp_path / "ims") == ["snapshot of 2nd_test"]
    assert list_file_names(ims.fetch_directory(1)) == ["snapshot of 1st_test"] and server.offsets == [0]


def test_manually_downloaded_archive_is_used(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=f"save it as {tmp_path / 'CMAPSS.zip'}"):
        cmapss.Cmapss().load()
    (tmp_path / "CMAPSS.zip").write_bytes(ARCHIVE)
    assert len(cmapss.Cmapss().load().fleet) == 3


def test_life_count_must_match_engine_count(server, tmp_path):
    cmapss.Cmapss().load()
    (tmp_path / "cmapss" / "RUL_FD001.txt").write_text("7\n")
    with pytest.raises(InputError, match="1 lives"):
        cmapss.Cmapss().load()
