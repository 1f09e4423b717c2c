"""Downloads without a checksum, from a scripted server on loopback."""

import random
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from rul.core.errors import InputError
from rul.sources.datasets import transfer
from rul.sources.datasets.download import Download

FILE_BYTES = 300_000
CUT_OFFSET = 2**17  # a multiple of the block size
OLD_CONTENT = b"MATLAB" + random.Random(0).randbytes(FILE_BYTES - 6)
NEW_CONTENT = b"MATLAB" + random.Random(1).randbytes(FILE_BYTES - 6)
ETAG = {"ETag": '"1"'}
MODIFIED = {"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}


def make_response(content, headers, sent_bytes=None):
    return 200, {"Content-Length": len(content)} | headers, content[:sent_bytes]


def make_range_response(content, headers, start, stop=None):
    body = content[start:stop]
    content_range = f"bytes {start}-{start + len(body) - 1}/{len(content)}"
    return 206, {"Content-Length": len(body), "Content-Range": content_range} | headers, body


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Sends `responses` in order and then repeats the last. Records `requests`, and the client's `delays`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = server.responses[min(len(server.requests), len(server.responses) - 1)]
            server.requests.append((self.headers["Range"], self.headers["If-Range"]))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests = []
    server.delays = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(transfer, "time", SimpleNamespace(sleep=server.delays.append))
    monkeypatch.setenv("RUL_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def fetch_content(server, *responses):
    server.responses = responses
    url = f"http://127.0.0.1:{server.server_port}/a.mat"
    return Download("set", "a.mat", url, None).fetch("a.mat").read_bytes()


@pytest.mark.parametrize("headers", [ETAG, MODIFIED, MODIFIED | {"ETag": 'W/"1"'}])
def test_short_range_response_is_continued(server, headers):
    ranges = (
        make_range_response(OLD_CONTENT, headers, CUT_OFFSET, CUT_OFFSET + 10),
        make_range_response(OLD_CONTENT, headers, CUT_OFFSET + 10),
    )
    assert fetch_content(server, make_response(OLD_CONTENT, headers, CUT_OFFSET), *ranges) == OLD_CONTENT
    validator = next(iter(headers.values()))
    assert server.requests == [
        (None, None),
        (f"bytes={CUT_OFFSET}-", validator),
        (f"bytes={CUT_OFFSET + 10}-", validator),
    ]


def test_truncated_response_without_validator_restarts(server):
    assert (
        fetch_content(server, make_response(OLD_CONTENT, {}, CUT_OFFSET), make_response(NEW_CONTENT, {})) == NEW_CONTENT
    )
    assert server.requests == [(None, None)] * 2


@pytest.mark.parametrize(
    "second_response",
    [
        pytest.param(make_range_response(NEW_CONTENT, {"ETag": '"2"'}, CUT_OFFSET), id="other ETag"),
        pytest.param(make_range_response(NEW_CONTENT + b"0", ETAG, CUT_OFFSET), id="other size"),
        pytest.param(make_range_response(OLD_CONTENT, ETAG, CUT_OFFSET + 1), id="other offset"),
        pytest.param((206, ETAG | {"Content-Length": 10}, NEW_CONTENT[CUT_OFFSET:][:10]), id="no Content-Range"),
        pytest.param((416, {}, b""), id="range not satisfiable"),
    ],
)
def test_range_of_another_version_restarts(server, second_response):
    assert (
        fetch_content(
            server, make_response(OLD_CONTENT, ETAG, CUT_OFFSET), second_response, make_response(NEW_CONTENT, {})
        )
        == NEW_CONTENT
    )
    assert server.requests[2] == (None, None)


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (make_range_response(OLD_CONTENT, {}, 0, 100), "100 of 300,000 bytes"),
        (make_response(OLD_CONTENT, {}, CUT_OFFSET), "was interrupted"),
        ((200, {}, OLD_CONTENT[:CUT_OFFSET]), "no Content-Length"),
        ((200, {"Transfer-Encoding": "chunked"}, b"6\r\nMATLAB\r\n"), "was interrupted"),
        ((503, {"Retry-After": 3600}, b""), "Retry-After: 3600"),
    ],
    ids=["short range", "truncated", "no length", "no final chunk", "long Retry-After"],
)
def test_incomplete_file_is_not_installed(server, tmp_path, response, cause):
    with pytest.raises(InputError, match=cause):
        fetch_content(server, response)
    assert not (tmp_path / "set").exists()
    assert sum(server.delays) < 5


def test_chunked_response_needs_no_length(server):
    assert fetch_content(server, (200, {"Transfer-Encoding": "chunked"}, b"6\r\nMATLAB\r\n0\r\n\r\n")) == b"MATLAB"


@pytest.mark.parametrize(("retry_after", "expected_delay"), [("7", 7), ("soon", transfer.RETRY_DELAYS_SECONDS[0])])
def test_retry_after_in_seconds(server, retry_after, expected_delay):
    assert (
        fetch_content(server, (429, {"Retry-After": retry_after}, b""), make_response(OLD_CONTENT, {})) == OLD_CONTENT
    )
    assert server.delays == [expected_delay]


def test_retry_after_as_a_date(server, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_700_000_000)
    response = 503, {"Retry-After": formatdate(1_700_000_030, usegmt=True)}, b""
    assert fetch_content(server, response, make_response(OLD_CONTENT, {})) == OLD_CONTENT
    assert server.delays == [30]
