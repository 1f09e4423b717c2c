"""One file over HTTP, retried after a transient failure, and resumed with range requests (RFC 9110)."""

import re
import time
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import requests
from tqdm import tqdm
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

TIMEOUTS_SECONDS = (4, 60)  # to connect, and between bytes
RETRY_DELAYS_SECONDS = (0.5, 2)  # before each retry; the sequence restarts whenever new bytes arrive
MAX_RETRY_AFTER_SECONDS = 60  # a server that asks for a longer delay ends the transfer
_BLOCK_BYTES = 2**16
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")
_CAUSE_BY_ERROR_TYPE = {
    requests.exceptions.SSLError: "the server's certificate could not be verified",
    requests.exceptions.ProxyError: "the proxy could not be reached",
    requests.Timeout: "the server timed out",
    requests.exceptions.ChunkedEncodingError: "the connection was interrupted",
    requests.ConnectionError: "the connection failed",
}


class TransferError(Exception):
    """A failed download. The message is the cause, as a clause in lower case."""


class _TransientError(TransferError):
    """A failure that may be retried after at least `retry_after` seconds."""

    def __init__(self, cause: str, retry_after: float = 0.0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class _Version(NamedTuple):
    """The headers that identify the content of a remote file."""

    etag: str | None
    last_modified: str | None
    total_bytes: int | None

    @property
    def validator(self) -> str | None:
        """The value for If-Range, which does not accept a weak ETag."""
        return self.etag if self.etag and not self.etag.startswith("W/") else self.last_modified


def download_file(url: str, file: Path, has_checksum: bool) -> None:
    """Download `url` into `file`, or raise `TransferError`.

    If `has_checksum`, the caller verifies the result, so any bytes already in `file` are resumed. Otherwise only
    ranges of one version are joined, and a response must show where the file ends.
    """
    file.touch()
    transfer = _Transfer(url, file, has_checksum)
    delays = iter(RETRY_DELAYS_SECONDS)
    max_byte_count = file.stat().st_size
    while True:
        try:
            return transfer.request_remainder()
        except _TransientError as error:
            if file.stat().st_size > max_byte_count:
                delays = iter(RETRY_DELAYS_SECONDS)
                max_byte_count = file.stat().st_size
            delay = next(delays, None)
            if delay is None:
                raise
            time.sleep(max(delay, error.retry_after))


@dataclass
class _Transfer:
    url: str
    file: Path
    has_checksum: bool
    version: _Version | None = None  # of the bytes in `file`

    def request_remainder(self) -> None:
        """Make one request. It returns only if `file` is complete."""
        validator = self.version.validator if self.version else None
        offset = self.file.stat().st_size if validator or self.has_checksum else 0
        headers = {"Accept-Encoding": "identity"}
        if offset:
            headers["Range"] = f"bytes={offset}-"
            if validator and not self.has_checksum:
                headers["If-Range"] = validator
        try:
            with requests.get(self.url, headers=headers, stream=True, timeout=TIMEOUTS_SECONDS) as response:
                if offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    if self.has_checksum:  # an earlier run received the last byte
                        return
                    raise self._discard("the file changed on the server")
                _validate_response(response)
                self._write_body(response, offset)
        except requests.RequestException as error:
            cause = next(
                (text for error_type, text in _CAUSE_BY_ERROR_TYPE.items() if isinstance(error, error_type)), str(error)
            )
            error_type = TransferError if isinstance(error, requests.exceptions.SSLError) else _TransientError
            raise error_type(cause) from None

    def _write_body(self, response: requests.Response, offset: int) -> None:
        start, total_bytes = self._parse_range(response, offset)
        version = _Version(response.headers.get("ETag"), response.headers.get("Last-Modified"), total_bytes)
        if start not in (0, offset):
            raise self._discard(f"the server sent a range from byte {start}, not from byte {offset}")
        if start and version != self.version and not self.has_checksum:
            raise self._discard("the file changed on the server")
        self.version = version
        progress_bar = tqdm(
            desc=self.file.stem, initial=start, total=total_bytes, unit="B", unit_scale=True, disable=None
        )
        with progress_bar, self.file.open("ab" if start else "wb") as output:
            for block in response.iter_content(_BLOCK_BYTES):
                progress_bar.update(output.write(block))
        byte_count = self.file.stat().st_size
        if total_bytes is not None and byte_count != total_bytes:
            raise _TransientError(f"the server sent {byte_count:,} of {total_bytes:,} bytes")

    def _parse_range(self, response: requests.Response, offset: int) -> tuple[int, int | None]:
        """Return the index of the body's first byte in the file, and the file's size in bytes if it is stated."""
        headers = response.headers
        if response.status_code == HTTPStatus.PARTIAL_CONTENT:
            if match := _CONTENT_RANGE.fullmatch(headers.get("Content-Range", "")):
                return int(match[1]), int(match[2])
            if self.has_checksum:
                return offset, None
            raise self._discard("the server sent a part of the file without a complete Content-Range")
        if "chunked" in headers.get("Transfer-Encoding", "").lower():  # urllib3 requires the final chunk
            return 0, None
        length = headers.get("Content-Length", "")
        if length.isdecimal():  # it counts the bytes before decompression
            return 0, int(length) if headers.get("Content-Encoding", "identity") == "identity" else None
        if self.has_checksum:
            return 0, None
        raise TransferError("the server sent no Content-Length, so a truncated file could not be detected")

    def _discard(self, cause: str) -> _TransientError:
        """Empty `file`, so that the next attempt starts at byte 0, and return the error to raise."""
        self.file.write_bytes(b"")
        return _TransientError(cause)


def _validate_response(response: requests.Response) -> None:
    """Raise for an error status or a web page, before the body can overwrite what has been received."""
    cause = f"the server answered {response.status_code} {response.reason}"
    if response.status_code in _TRANSIENT_STATUSES:
        retry_after = _parse_retry_after(response)
        if retry_after > MAX_RETRY_AFTER_SECONDS:
            raise TransferError(f"{cause}, with Retry-After: {response.headers['Retry-After']}")
        raise _TransientError(cause, retry_after)
    if response.status_code not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        raise TransferError(cause)
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise TransferError("the server sent a web page instead")


def _parse_retry_after(response: requests.Response) -> float:
    """Return the delay in seconds, or 0 if the header is absent or malformed."""
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0.0
