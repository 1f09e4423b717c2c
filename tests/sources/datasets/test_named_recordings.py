import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import libarchive
import pytest

from rul.sources.datasets import cwru, femto, ims
from rul.sources.datasets.named_recordings import resolve_directory, resolve_file


def build_archive(archive_format, members):
    blocks = []
    with libarchive.custom_writer(lambda block: blocks.append(bytes(block)) or len(block), archive_format) as writer:
        for name, content in members.items():
            writer.add_file_from_memory(name, len(content), content)
    return b"".join(blocks)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """A function that serves a file on loopback as the download of a data set. The data directory starts empty."""
    (tmp_path / "site").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("RUL_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)

    def publish_file(source, name, content):
        (tmp_path / "site" / name).write_bytes(content)
        base_url = f"http://127.0.0.1:{server.server_port}"
        if source is cwru:
            monkeypatch.setattr(cwru, "BASE_URL", base_url)
        else:
            local_download = replace(
                source.DOWNLOAD, url=f"{base_url}/{name}", sha256=hashlib.sha256(content).hexdigest()
            )
            monkeypatch.setattr(source, "DOWNLOAD", local_download)

    yield publish_file
    server.shutdown()
    server.server_close()


def test_ims_is_extracted_from_nested_archives(publish, tmp_path):
    # Free tools cannot write RAR. libarchive detects the format by content, so a ZIP file replaces it.
    directory_by_archive = {"1st_test.rar": "1st_test", "2nd_test.rar": "2nd_test", "3rd_test.rar": "4th_test/txt"}
    inner = {
        name: build_archive("zip", {f"{directory}/2004.02.12.10.32.39": name.encode()})
        for name, directory in directory_by_archive.items()
    }
    publish(ims, "ims.zip", build_archive("zip", {"4. Bearings/IMS.7z": build_archive("7zip", inner)}))
    for number, (name, directory) in enumerate(directory_by_archive.items(), 1):
        assert resolve_directory(f"ims{number}") == tmp_path / "data/ims" / directory
        assert [path.read_text() for path in ims.fetch_directory(number).iterdir()] == [name]


def test_femto_subsets_are_extracted_separately(publish):
    bearing_by_subset = {
        "Learning_set": "Bearing1_1",
        "Test_set": "Bearing1_3",
        "Validation_Set/Full_Test_Set": "Bearing1_3",
    }
    inner = {
        f"{index}.zip": build_archive("zip", {f"{subset}/{bearing}/acc_00001.csv": subset.encode()})
        for index, (subset, bearing) in enumerate(bearing_by_subset.items())
    }
    publish(
        femto, "femto.zip", build_archive("zip", {"10. FEMTO/FEMTOBearingDataSet.zip": build_archive("zip", inner)})
    )
    directories = (
        resolve_directory("femto/Bearing1_1"),
        femto.fetch_directory("Bearing1_3", is_truncated=True),
        femto.fetch_directory("Bearing1_3"),
    )
    assert [(directory / "acc_00001.csv").read_text() for directory in directories] == list(bearing_by_subset)


def test_cwru_files_are_downloaded_individually(publish):
    for number in (97, 105):
        publish(cwru, f"{number}.mat", b"MATLAB %d" % number)
        assert resolve_file(f"cwru/{number}").read_text() == f"MATLAB {number}"
