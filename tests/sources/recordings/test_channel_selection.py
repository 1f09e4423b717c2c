"""Each channel has its own sample rate, length, unit and quantity."""

import numpy as np
import pandas as pd
import pytest
import pyuff
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat, wavfile

from rul.core.errors import InputError
from rul.sources.recordings.reader import RPM_PATTERN, read_recording
from rul.sources.rig import Rig

SAMPLE_RATE = 10_000
TIME = np.arange(2000) / SAMPLE_RATE
SIGNAL = np.random.default_rng(0).normal(0, 0.2, len(TIME)).round(4)
WAVEFORM = {"wf_increment": 1 / SAMPLE_RATE}
RIG = Rig(sample_rate=SAMPLE_RATE, rpm=1500)


def write_uff(path, *overrides):
    nodes = {"rsp_node": 1, "rsp_dir": 1, "ref_node": 0, "ref_dir": 0}
    axes = {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12, "orddenom_spec_data_type": 0}
    defaults = {"type": 58, "binary": 0, "func_type": 1, "id1": "DE", "abscissa_spacing": 1, "x": TIME, "data": SIGNAL}
    for override in overrides:
        pyuff.UFF(str(path)).write_sets(defaults | nodes | axes | override, "add")
    return path


def write_tdms(path, *channels):
    with TdmsWriter(path) as writer:
        writer.write_segment([ChannelObject("run", *channel) for channel in channels])
    return path


def format_lvm_segment(*channels, start_time=0.0, special_block=""):
    """Each channel is (name, unit, sample rate, samples), and has its own X column."""
    names, units, rates, columns = zip(*channels, strict=True)
    header = {
        "Samples": map(len, columns),
        "Y_Unit_Label": units,
        "X0": [start_time] * len(names),
        "Delta_X": [f"{1 / rate:.6E}" for rate in rates],
    }
    lines = ["\t", f"Channels\t{len(names)}" + "\t\t" * len(names)]
    lines += [f"{key}\t" + "\t\t".join(map(str, values)) + "\t" for key, values in header.items()]
    lines += ["***End_of_Header***\t", "".join(f"X_Value\t{name}\t" for name in names) + "Comment" + special_block]
    for index in range(max(map(len, columns))):
        pairs = zip(rates, columns, strict=True)
        cells = (
            f"{start_time + index / rate:.6f}\t{column[index]}" if index < len(column) else "\t"
            for rate, column in pairs
        )
        lines.append("\t".join(cells))
    return "\n".join(lines) + "\n"


def write_lvm(path, *segments):
    path.write_text(
        "LabVIEW Measurement\t\nSeparator\tTab\nX_Columns\tMulti\n***End_of_Header***\t\n" + "".join(segments)
    )
    return path


def write_csv(path, columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def describe_segments(recording):
    """Return the (length, sample rate) of each segment, by the name of its channel."""
    return {
        recording.channel_names[channel.number - 1]: [
            (len(segment.samples), segment.sample_rate) for segment in channel.segments
        ]
        for channel in recording.channels
    }


def list_issues(recording):
    return [(issue.code.name, issue.severity.value, issue.column) for issue in recording.issues]


def test_longer_microphone_does_not_displace_accelerometer(tmp_path):
    microphone = {
        "id1": "Ch 1",
        "x": np.arange(8000) / 40_000,
        "data": np.tile(SIGNAL, 4),
        "ordinate_spec_data_type": 21,
    }
    recording = read_recording(write_uff(tmp_path / "a.uff", microphone, {}), Rig())
    assert describe_segments(recording) == {"DE": [(2000, SAMPLE_RATE)]}
    assert list_issues(recording) == [("NOT_VIBRATION", "info", 1)]
    assert describe_segments(read_recording(tmp_path / "a.uff", Rig(channels=1))) == {"Ch 1": [(8000, 40_000)]}


@pytest.mark.parametrize(("label", "scale"), [("ms", 1e3), ("msec", 1e3), ("us", 1e6), ("seconds", 1)])
def test_time_axis_unit_sets_sample_rate(tmp_path, label, scale):
    uff = write_uff(tmp_path / "a.uff", {"x": TIME * scale, "abscissa_axis_units_lab": label})
    properties = {"wf_increment": scale / SAMPLE_RATE, "wf_xunit_string": label}
    tdms = write_tdms(tmp_path / "a.tdms", ("DE", SIGNAL, properties))
    csv = write_csv(tmp_path / "a.csv", {f"Time [{label}]": TIME * scale, "DE": SIGNAL})
    assert [describe_segments(read_recording(path, Rig())) for path in (uff, tdms, csv)] == [
        {"DE": [(2000, SAMPLE_RATE)]}
    ] * 3


@pytest.mark.parametrize("properties", [{}, WAVEFORM])
def test_tdms_time_channel_is_clock(tmp_path, properties):
    path = write_tdms(tmp_path / "a.tdms", ("Time", TIME, {"unit_string": "s"}), ("DE", SIGNAL, properties))
    assert describe_segments(read_recording(path, Rig())) == {"DE": [(2000, SAMPLE_RATE)]}


def test_lvm_channels_keep_own_rate_and_length(tmp_path):
    temperature = ("Temp", "g", 100, 20 + SIGNAL[:20])
    segment = format_lvm_segment(temperature, ("DE", "g", 20_000, SIGNAL), ("NDE", "m/s^2", 10_000, SIGNAL[:1000]))
    recording = read_recording(write_lvm(tmp_path / "a.lvm", segment), Rig())
    assert describe_segments(recording) == {"DE": [(2000, 20_000)], "NDE": [(1000, 10_000)]}
    assert [(channel.unit, channel.missing_count) for channel in recording.channels] == [("g", 0), ("m/s2", 0)]
    assert list_issues(recording) == [("NOT_VIBRATION", "info", 1)]


@pytest.mark.parametrize(
    ("name", "sample_rate", "start_time", "expected"),
    [
        ("DE", 10_000, 0.2, {"DE": [(4000, 10_000)]}),
        ("DE", 10_000, 60.0, {"DE": [(2000, 10_000), (2000, 10_000)]}),
        ("DE", 20_000, 0.2, {"DE": [(2000, 10_000), (2000, 20_000)]}),
        ("NDE", 10_000, 0.0, {"DE": [(2000, 10_000)], "NDE": [(2000, 10_000)]}),
    ],
    ids=["contiguous", "pause", "new rate", "other channel"],
)
def test_lvm_uses_every_segment(tmp_path, name, sample_rate, start_time, expected):
    notes = "\n***Start_Special***\nPacket_Notes\nNotes\tgreased\n***End_Special***"
    first = format_lvm_segment(("DE", "g", 10_000, SIGNAL), special_block=notes)
    second = format_lvm_segment((name, "g", sample_rate, SIGNAL), start_time=start_time)
    assert describe_segments(read_recording(write_lvm(tmp_path / "a.lvm", first, second), Rig())) == expected


@pytest.mark.parametrize(
    ("header", "unit", "scale"),
    [
        ("accel_g", "g", 1),
        ("DE [m/s²]", "m/s2", 1),
        ("x (mg)", "g", 1e-3),
        ("vel_mm_s", "mm/s", 1),
        ("DE (V)", None, 1),
        ("bearing", None, 1),
    ],
)
def test_text_header_states_unit(tmp_path, header, unit, scale):
    recording = read_recording(write_csv(tmp_path / "a.csv", {header: SIGNAL}), RIG)
    assert recording.channels[0].unit == unit
    np.testing.assert_allclose(recording.channels[0].longest_segment.samples, scale * SIGNAL)


def test_columns_named_by_letter_state_no_unit(tmp_path):
    recording = read_recording(write_csv(tmp_path / "a.csv", dict.fromkeys("efg", SIGNAL)), RIG)
    assert [channel.unit for channel in recording.channels] == [None] * 3


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        ("g", {"unit": "m/s2"}, r"unit g .* rig\.unit=m/s2"),
        ("m/s^2", {"unit": "g"}, r"unit m/s\^2 .* rig\.unit=g"),
        ("g", {"unit": "g", "sensitivity": 0.1}, r"unit g .* rig\.sensitivity=0\.1"),
        ("Volts", {"unit": "g"}, r"unit Volts .* Give rig\.sensitivity"),
        ("Volts", {"machine_class": "small"}, "never guessed"),
    ],
)
def test_unit_conflict_is_error(tmp_path, label, options, message):
    path = write_tdms(tmp_path / "a.tdms", ("DE", SIGNAL, WAVEFORM | {"unit_string": label}))
    with pytest.raises(InputError, match=message):
        read_recording(path, Rig(**options))


def test_sensitivity_converts_voltage(tmp_path):
    path = write_tdms(tmp_path / "a.tdms", ("DE", SIGNAL, WAVEFORM | {"unit_string": "V"}))
    np.testing.assert_allclose(
        read_recording(path, Rig(unit="g", sensitivity=0.1)).channels[0].longest_segment.samples, 10 * SIGNAL
    )


@pytest.mark.parametrize(
    ("name", "offset", "is_vibration"),
    [
        ("Oil temp", 60, False),
        ("p [bar]", 3, False),
        ("Mic 2", 0, False),
        ("high pressure", 0, True),
        ("ch", 512, True),
    ],
)
def test_quantity_from_name_and_samples(tmp_path, name, offset, is_vibration):
    recording = read_recording(write_csv(tmp_path / "a.csv", {"DE": SIGNAL, name: SIGNAL + offset}), RIG)
    assert (name in describe_segments(recording)) == is_vibration


def test_bearing_names_skip_non_vibration_channels():
    assert Rig(bearings=["a", "b"]).get_bearing_names(("x", "y", "mic", "temp"), {3, 4}) == ["a", "b", "mic", "temp"]


@pytest.mark.parametrize(
    ("name", "frequency", "duty_cycle", "severity"),
    [("rpm", 25, 0.05, "info"), ("ch2", 25, 0.05, "info"), ("encoder", 500, 0.5, "info"), ("ch2", 25, 0.5, "critical")],
)
def test_pulse_channel_is_not_vibration(tmp_path, name, frequency, duty_cycle, severity):
    pulses = 5.0 * ((TIME * frequency + 0.501) % 1 < duty_cycle) + SIGNAL / 10
    recording = read_recording(write_csv(tmp_path / "a.csv", {name: pulses, "DE": SIGNAL}), RIG)
    assert (list(describe_segments(recording)), recording.rpm) == (["DE"], 1500)
    assert list_issues(recording) == [("PULSE_CHANNEL", severity, 1)]


@pytest.mark.parametrize(("name", "offset"), [("vib_1480rpm", 0), ("DE_rpm_1480", 512), ("rpm_test", 0)])
def test_rpm_in_signal_name_is_no_speed_column(tmp_path, name, offset):
    savemat(tmp_path / "a.mat", {name: SIGNAL + offset})
    recording = read_recording(tmp_path / "a.mat", RIG)
    assert (recording.channel_names, recording.rpm) == ((name,), 1500)


def test_slow_speed_channel_is_interpolated_in_time(tmp_path):
    speed = ("Speed", np.linspace(1500, 1400, 21), {"wf_increment": 0.01, "unit_string": "rpm"})
    recording = read_recording(write_tdms(tmp_path / "a.tdms", speed, ("DE", SIGNAL, WAVEFORM)), Rig())
    np.testing.assert_allclose(recording.channels[0].segments[0].speeds, 1500 - 500 * TIME)


@pytest.mark.parametrize(
    ("stem", "remainder"),
    [
        ("2024-03-01_rpm1800", "2024-03-01_"),
        ("2024-03-11_rpm_1800", "2024-03-11_"),
        ("run7_1800rpm_002", "run7__002"),
        ("1800_rpm_002", "_002"),
        ("1800 RPM 2024-03-01", " 2024-03-01"),
    ],
)
def test_rpm_in_file_name(tmp_path, stem, remainder):
    np.save(tmp_path / f"{stem}.npy", SIGNAL)
    assert read_recording(tmp_path / f"{stem}.npy", RIG).rpm == 1800
    assert RPM_PATTERN.sub("", stem) == remainder


def test_ambiguous_rpm_in_file_name_is_error(tmp_path):
    np.save(tmp_path / "1030_rpm_1800.npy", SIGNAL)
    with pytest.raises(InputError, match="Either number"):
        read_recording(tmp_path / "1030_rpm_1800.npy", RIG)


TRUNCATABLE_WRITERS = {
    "a.uff": lambda path: write_uff(path, {}, {"id1": "NDE"}),
    "a.tdms": lambda path: write_tdms(path, ("DE", SIGNAL, WAVEFORM)),
    "a.lvm": lambda path: write_lvm(path, format_lvm_segment(("DE", "g", SAMPLE_RATE, SIGNAL))),
    "a.wav": lambda path: wavfile.write(path, SAMPLE_RATE, SIGNAL.astype("f4")),
    "a.csv": lambda path: pd.DataFrame({"DE": SIGNAL, "NDE": SIGNAL}).to_csv(path, index=False, float_format="%+.4f"),
}


@pytest.mark.parametrize("name", TRUNCATABLE_WRITERS)
def test_truncated_file_is_critical(tmp_path, name):
    path = tmp_path / name
    TRUNCATABLE_WRITERS[name](path)
    assert list_issues(read_recording(path, RIG)) == []
    path.write_bytes(path.read_bytes()[:-1612])
    assert list_issues(read_recording(path, RIG)) == [("TRUNCATED_FILE", "critical", None)]
