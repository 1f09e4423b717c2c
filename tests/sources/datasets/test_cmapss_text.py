import pytest

from rul.core.errors import InputError
from rul.sources.datasets import cmapss_text

LINES = [f"1 {cycle} " + " ".join(f"{column}.5" for column in range(24)) + "  " for cycle in (1, 2, 3)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\n\n"])
def test_columns_are_named_in_order(tmp_path, line_end):
    (tmp_path / "train.txt").write_bytes((line_end.join(LINES) + line_end).encode())
    table = dict(zip(cmapss_text.COLUMNS, cmapss_text.read_values(tmp_path / "train.txt").T, strict=True))
    assert table["cycle"].tolist() == [1, 2, 3]
    assert [table[name][0] for name in ("setting1", "T2", "T24", "W32")] == [0.5, 3.5, 4.5, 23.5]


@pytest.mark.parametrize("last_line", [LINES[2][:40], LINES[2].replace("7.5", "x"), LINES[2].replace("7.5", "nan")])
def test_error_names_damaged_line(tmp_path, last_line):
    (tmp_path / "train.txt").write_text("\n".join([*LINES[:2], last_line]))
    with pytest.raises(InputError, match=r"(line|Row) 3"):
        cmapss_text.read_values(tmp_path / "train.txt")
