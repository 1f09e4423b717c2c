import pytest

from rul.core.errors import InputError
from rul.sources.recordings.speed_table import SpeedTable


@pytest.mark.parametrize(
    "content",
    [
        "Speeds, March\n\nFile;RPM\n;1/min\na.csv;1200,5\nb.csv;900\n",
        "rpm  file\n1200.5  runs/A\n",
        'file,rpm\na.csv,"1,200.5"\n',
        "file,rpm\na.csv,1200.5 rpm\n",
    ],
)
def test_speed_table_variants(tmp_path, content):
    (tmp_path / "speeds.csv").write_text(content, "utf-16")
    assert SpeedTable(tmp_path / "speeds.csv").get_rpm(tmp_path / "a.csv") == 1200.5


@pytest.mark.parametrize(
    ("row", "cause"), [("a.csv;1,797", "plain number"), ("a.csv;fast", "Row 2"), (";900", "Row 2")]
)
def test_invalid_speed_is_error(tmp_path, row, cause):
    (tmp_path / "speeds.csv").write_text(f"file;rpm\n{row}\n")
    with pytest.raises(InputError, match=cause):
        SpeedTable(tmp_path / "speeds.csv")


def test_speed_table_distinguishes_subdirectories(tmp_path):
    (tmp_path / "speeds.csv").write_text("file,rpm\nslow/a.csv,900\nfast/a.csv,1800\nb,1200\n")
    speeds = SpeedTable(tmp_path / "speeds.csv")
    assert [speeds.get_rpm(tmp_path / name) for name in ("slow/a.csv", "fast/a.csv", "b.csv.gz")] == [900, 1800, 1200]


def test_check_coverage_reports_missing_recordings(tmp_path):
    (tmp_path / "speeds.csv").write_text("file,rpm\na.csv,900\n")
    speeds = SpeedTable(tmp_path / "speeds.csv")
    assert speeds.check_coverage([tmp_path / "a.csv"]) is None
    assert "1 of the 2 recordings, such as b.csv" in speeds.check_coverage([tmp_path / "a.csv", tmp_path / "b.csv"])
    with pytest.raises(InputError, match=r'no speed for b\.csv\. It has names such as "a\.csv"'):
        speeds.check_coverage([tmp_path / "b.csv"])
