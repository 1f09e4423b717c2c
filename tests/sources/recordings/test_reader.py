"""Recordings in text, WAV, NumPy and MATLAB files, and in the layouts of the public data sets."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.io import savemat, wavfile

from rul.core.errors import InputError
from rul.sources.recordings.formats.ims import parse_ims_layout
from rul.sources.recordings.reader import read_recording
from rul.sources.recordings.speed_table import SpeedTable
from rul.sources.rig import Rig

SAMPLES = np.random.default_rng(0).normal(0, 0.2, (2, 400)).round(4)
FRAME = pd.DataFrame({"drive": SAMPLES[0], "fan": SAMPLES[1]})
TIME = np.arange(400) / 8000
RIG = Rig(sample_rate=1000, rpm=1500)


def format_csv(frame=FRAME, **options):
    return frame.to_csv(**{"index": False} | options)


def read_content(tmp_path, content, name="a.csv", rig=RIG):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_recording(tmp_path / name, rig)


def stack_samples(recording):
    return np.array([channel.longest_segment.samples for channel in recording.channels])


def get_sample_rate(recording):
    (sample_rate,) = {segment.sample_rate for channel in recording.channels for segment in channel.segments}
    return sample_rate


TEXTS = {
    "plain": format_csv(),
    "no header": format_csv(header=False),
    "numbered header": format_csv(FRAME.set_axis([0, 1], axis=1)),
    "row numbers": format_csv(index=True),
    "semicolons and decimal commas": format_csv(sep=";", decimal=","),
    "quoted decimal commas": format_csv(decimal=","),
    "tabs, Windows": "\ufeff" + format_csv(sep="\t", lineterminator="\r\n"),
    "header in a comment": "# " + format_csv(sep=" "),
    "truncated last line": format_csv() + "0.1",
    "old Mac": format_csv(lineterminator="\r"),
    "aligned": FRAME.to_string(index=False),
    "title": "Pump 3, March\nSample count,400\n\n" + format_csv(),
    "units": format_csv().replace("\n", "\ng,m/s2\n", 1),
    "empty rows": format_csv().replace("\n", "\n,\n\n", 9),
    "trailing separator": format_csv(lineterminator="\n").replace("\n", ",\n"),
    "footer": format_csv() + "End of data\n",
    "dates": format_csv(FRAME.set_index(pd.date_range("2024-03-01", periods=400, freq="ms")), index=True),
    "clock without a unit": format_csv(FRAME.assign(time=TIME)),
    "negatives in brackets": re.sub(r"-([\d.]+)", r"(\1)", format_csv(float_format="%.4f")),
    "trailing minus signs": re.sub(r"-([\d.]+)", r"\1-", format_csv(float_format="%.4f")),
    "exponents": format_csv(float_format="%.4E"),
}


@pytest.mark.parametrize("variant", TEXTS)
def test_text_variant_equals_plain_csv(tmp_path, variant):
    recording = read_content(tmp_path, TEXTS[variant])
    np.testing.assert_allclose(stack_samples(recording), SAMPLES)
    assert get_sample_rate(recording) == 1000
    assert recording.channel_names == (("drive", "fan") if "drive" in TEXTS[variant] else ("channel 1", "channel 2"))


@pytest.mark.parametrize("options", [{}, {"decimal": ",", "sep": ";"}, {"quoting": 1}, {"header": False}])
def test_single_column(tmp_path, options):
    np.testing.assert_allclose(
        stack_samples(read_content(tmp_path, format_csv(FRAME[["drive"]], **options))), SAMPLES[:1]
    )


def test_two_integers_are_distinguished_from_decimal_comma(tmp_path):
    assert stack_samples(read_content(tmp_path, "5,-3\n-2,7\n1,4\n" * 50)).shape == (2, 150)
    with pytest.raises(InputError, match="decimal comma"):
        read_content(tmp_path, "512,498\n505,530\n490,511\n" * 50)
    assert stack_samples(read_content(tmp_path, "Pump 3; run 2\nx,y\n" + "512,498\n505,530\n490,511\n" * 50)).shape == (
        2,
        150,
    )


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_windows_encodings(tmp_path, encoding):
    recording = read_content(tmp_path, format_csv(FRAME.rename(columns={"fan": "Lüfter"})).encode(encoding))
    assert recording.channel_names == ("drive", "Lüfter")
    np.testing.assert_allclose(stack_samples(recording), SAMPLES)


def test_empty_cell_counts_as_missing_sample(tmp_path):
    incomplete = FRAME.copy()
    incomplete.loc[200, "fan"] = np.nan
    assert [channel.missing_count for channel in read_content(tmp_path, format_csv(incomplete)).channels] == [0, 1]


@pytest.mark.parametrize(("name", "scale"), [("Time (s)", 1), ("t_ms", 1000)])
def test_time_column_sets_sample_rate_and_rpm_column_sets_speed(tmp_path, name, scale):
    recording = read_content(tmp_path, format_csv(FRAME.assign(**{name: TIME * scale, "RPM": 1450})))
    assert (get_sample_rate(recording), recording.rpm, recording.channel_names) == (8000, 1450, ("drive", "fan"))


def serialize(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


BINARIES = {
    "rows.npy": (serialize(lambda file: np.save(file, SAMPLES)), 1000),
    "columns.npy": (serialize(lambda file: np.save(file, SAMPLES.T)), 1000),
    "float.wav": (serialize(lambda file: wavfile.write(file, 8000, SAMPLES.T.astype("f4"))), 8000),
    "PCM.WAV": (serialize(lambda file: wavfile.write(file, 8000, (SAMPLES.T * 2**15).astype("i2"))), 8000),
    "matrix.mat": (serialize(lambda file: savemat(file, {"x": SAMPLES.T, "note": "new"})), 1000),
    "struct.mat": (
        serialize(lambda file: savemat(file, {"s": {"t": TIME, "a": SAMPLES[0], "b": SAMPLES[1], "Fs": 8000}})),
        8000,
    ),
}


@pytest.mark.parametrize("name", BINARIES)
def test_binary_formats(tmp_path, name):
    content, sample_rate = BINARIES[name]
    recording = read_content(tmp_path, content, name)
    np.testing.assert_allclose(stack_samples(recording), SAMPLES, atol=1e-4)
    assert get_sample_rate(recording) == sample_rate


@pytest.mark.parametrize("name", [*BINARIES, "a.csv"])
@given(length=st.integers(0, 400), corruption=st.binary(max_size=4), offset=st.integers(0, 200))
def test_damaged_file_is_read_or_raises_input_error(tmp_path_factory, name, length, corruption, offset):
    content = BINARIES[name][0] if name in BINARIES else format_csv().encode()
    corrupted = content[:offset] + corruption + content[offset + len(corruption) :]
    for damaged in (content[:length], corrupted)[
        : 1 if name.endswith(".mat") else 2
    ]:  # SciPy trusts a .mat file's tags
        try:
            assert read_content(tmp_path_factory.getbasetemp(), damaged, name).channels
        except InputError as error:
            assert re.match(r"The (file|lines|timestamps|data) |Row \d", str(error))


def test_pickled_array_is_not_loaded(tmp_path):
    with pytest.raises(InputError, match="array of numbers"):
        read_content(tmp_path, serialize(lambda file: np.save(file, np.array([{}, 1], object))), "a.npy")


def test_missing_sample_rate_is_error(tmp_path):
    with pytest.raises(InputError, match=r"rig\.sample_rate"):
        read_content(tmp_path, format_csv(FRAME.assign(time=TIME)), rig=Rig())


def test_speed_precedence_is_table_then_file_name_then_rig(tmp_path):
    (tmp_path / "speeds.csv").write_text("File;RPM\nA_900rpm;1200,5\n;\n")
    assert read_content(tmp_path, format_csv()).rpm == 1500
    assert read_content(tmp_path, format_csv(), "a_900rpm.csv").rpm == 900
    path = tmp_path / "a_900rpm.csv"
    assert read_recording(path, RIG, SpeedTable(tmp_path / "speeds.csv").get_rpm(path)).rpm == 1200.5


@given(arrays(int, st.tuples(st.integers(1, 9), st.integers(1, 8)), elements=st.integers(-9999, 9999)), st.booleans())
def test_ims_parser_is_exact(thousandths, has_crlf):
    text = serialize(lambda file: np.savetxt(file, thousandths / 1000, "%.3f", "\t", "\r\n" if has_crlf else "\n"))
    samples = [channel.segments[0].samples for channel in parse_ims_layout(text).channels]
    np.testing.assert_array_equal(samples, thousandths.T / 1000)


@pytest.mark.parametrize(
    "extra_lines", ["10.000\t1.000\n", "1.0000\t1.000\n", "1.00\t-1.000\n", "1.000\n1.000\n", "1.000\t1.0"]
)
def test_ims_parser_rejects_other_layouts(extra_lines):
    assert parse_ims_layout(f"0.100\t-0.200\n{extra_lines}".encode()) is None


@pytest.mark.parametrize("separator", [",", ";"])
def test_femto_layout_drops_clock_and_sets_speed(tmp_path, separator):
    (tmp_path / "Bearing2_1").mkdir()
    clock = pd.DataFrame({"h": 9, "m": 39, "s": 39, "us": 65664 + 39 * np.arange(400)})
    text = format_csv(clock.join(FRAME), header=False, sep=separator)
    recording = read_content(tmp_path / "Bearing2_1", text, "acc_00001.csv", Rig.from_name("femto"))
    np.testing.assert_allclose(stack_samples(recording), SAMPLES)
    assert (get_sample_rate(recording), recording.rpm) == (25_600, 1650)


@pytest.mark.parametrize(
    ("name", "variables", "sample_rate", "rpm"),
    [
        ("99.mat", {"X098_DE_time": SAMPLES[1], "X099_DE_time": SAMPLES[0], "X099_FE_time": SAMPLES[1]}, 48_000, 1750),
        ("3004.mat", {"X059_DE_time": SAMPLES[0]}, 12_000, 1730),
        ("174.mat", {"X173_DE_time": SAMPLES[0], "X173RPM": 1796}, 48_000, 1796),
        ("278.mat", {"X278_DE_time": SAMPLES[1], "X278_FE_time": SAMPLES[0], "X278RPM": 1796}, 12_000, 1796),
        ("renamed.mat", {"X106_DE_time": SAMPLES[0], "X106RPM": 1772}, 12_000, 1772),
    ],
)
def test_cwru_layout_with_extra_variables_or_no_speed(tmp_path, name, variables, sample_rate, rpm):
    recording = read_content(tmp_path, serialize(lambda file: savemat(file, variables)), name, Rig.from_name("cwru"))
    np.testing.assert_allclose(stack_samples(recording), SAMPLES[:1])
    assert (get_sample_rate(recording), recording.rpm) == (sample_rate, rpm)
    (bearing,) = Rig.from_name("cwru").get_channel_bearings(recording.channel_names)
    assert bearing.outer_race == (3.053 if name == "278.mat" else 3.585)


@pytest.mark.parametrize(("directory", "channel_count"), [("1st_test", 8), ("2nd_test", 4), ("4th_test/txt", 4)])
def test_real_ims_file_matches_numpy_loadtxt(find_real_data, directory, channel_count):
    path = min(find_real_data(f"ims/{directory}").iterdir())
    recording = read_recording(path, Rig.from_name("ims"))
    np.testing.assert_array_equal(stack_samples(recording), np.loadtxt(path).T)
    bearing_names = Rig.from_name("ims").get_bearing_names(recording.channel_names)
    assert bearing_names == [f"bearing {number}" for number in (1, 2, 3, 4) for _ in range(channel_count // 4)]
