"""Detection of the encoding of a text file."""

import pytest

from rul.core.io.text import TextFile


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
def test_encoding_is_detected_wherever_sample_ends(tmp_path, monkeypatch, encoding, line_end):
    (tmp_path / "a.csv").write_bytes((f"Süd,€ü{line_end}" * 9).encode(encoding))
    for size in range(30, 60):
        monkeypatch.setattr("rul.core.io.text._ENCODING_SAMPLE_BYTES", size)
        assert TextFile(tmp_path / "a.csv").head == "Süd,€ü\n" * 9


@pytest.mark.parametrize(
    "cell", ["°C", "Öl", "Ü1", "Größe µm", "m/s²", "Ø 12", "pompe à l\u2019été", "Estação", "Määrä", "5 €", "Þórshöfn"]
)
def test_short_windows_1252_file_needs_no_option(tmp_path, cell):
    (tmp_path / "a.csv").write_bytes(f"unit,{cell}\nP1,2\n".encode("cp1252"))
    assert TextFile(tmp_path / "a.csv").head == f"unit,{cell}\nP1,2\n"
