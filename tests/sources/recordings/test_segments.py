"""Missing samples, timestamp gaps, long recordings and compression."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from rul.core.errors import InputError
from rul.sources.recordings import reader, segments
from rul.sources.recordings.reader import get_recording_suffix, read_recording
from rul.sources.recordings.recording import Segment
from rul.sources.recordings.timestamps import TimeAxis
from rul.sources.rig import Rig

SAMPLE_RATE = 6400
TIME = np.arange(12_800) / SAMPLE_RATE
SIGNAL = np.random.default_rng(0).normal(0, 0.2, len(TIME)).round(4)
RIG = Rig(sample_rate=SAMPLE_RATE)


def list_lengths(result_segments):
    return [len(segment.samples) for segment in result_segments]


@pytest.mark.parametrize(
    ("rows", "value", "lengths", "missing_count"),
    [
        (slice(100, 101), np.nan, [12_800], 1),
        (slice(0, 3), np.inf, [12_797], 3),
        (slice(1000, 1500), np.nan, [1000, 11_300], 500),
        (slice(10_000, None), 0.12345, [10_000], 2800),
        (slice(None), np.nan, [], 12_800),
    ],
)
def test_short_gap_is_interpolated_and_long_gap_splits(rows, value, lengths, missing_count):
    samples = SIGNAL.copy()
    samples[rows] = value
    result_segments, actual_count = segments.split_at_gaps([Segment(samples, SAMPLE_RATE)])
    assert (list_lengths(result_segments), actual_count) == (lengths, missing_count)
    assert all(np.isfinite(segment.samples).all() for segment in result_segments)


def test_long_segment_is_divided_without_loss(monkeypatch):
    monkeypatch.setattr(segments, "MAX_SEGMENT_LENGTH", 6000)
    result_segments, _ = segments.split_at_gaps([Segment(SIGNAL, SAMPLE_RATE)])
    assert list_lengths(result_segments) == [4266, 4267, 4267]
    np.testing.assert_array_equal(np.concatenate([segment.samples for segment in result_segments]), SIGNAL)


@pytest.mark.parametrize(
    ("timestamps", "lengths"),
    [
        ((TIME + 0.7 * (TIME >= 0.5)).round(6), [3200, 9600]),
        ((TIME + 0.7 * (TIME >= 0.5)).round(4), [3200, 9600]),
        ((TIME + 0.7 * (TIME >= 0.5)).round(3), [3200, 9600]),
        (np.r_[TIME[:6400], TIME[:6400]], [6400, 6400]),
        (TIME + np.random.default_rng(0).normal(0, 0.5 / SAMPLE_RATE, len(TIME)), [12_800]),
        (1.7e9 + TIME, [12_800]),
    ],
    ids=["pause", "rounded", "coarse", "reset", "jitter", "epoch"],
)
def test_timestamp_gap_does_not_change_sample_rate(timestamps, lengths):
    result_segments = TimeAxis(timestamps, 1.0).split_samples(SIGNAL)
    assert list_lengths(result_segments) == lengths
    assert [segment.sample_rate for segment in result_segments] == pytest.approx([SAMPLE_RATE] * len(lengths), rel=5e-4)


def test_dropped_samples_are_restored_as_missing():
    is_kept = np.random.default_rng(0).random(len(TIME)) > 0.1
    is_kept[[0, -1]] = True
    (segment,) = TimeAxis(TIME[is_kept].round(6), 1.0).split_samples(SIGNAL[is_kept])
    assert segment.sample_rate == SAMPLE_RATE
    np.testing.assert_array_equal(segment.samples, np.where(is_kept, SIGNAL, np.nan))


def test_irregular_timestamps_are_error():
    with pytest.raises(InputError, match="no constant sample rate"):
        TimeAxis(TIME + 0.1 * TIME**2, 1.0)


def test_empty_rows_of_single_column_are_missing_samples(tmp_path):
    pd.DataFrame({"DE": np.where(TIME < 1.5, SIGNAL, np.nan)}).to_csv(tmp_path / "a.csv", index=False)
    assert read_recording(tmp_path / "a.csv", RIG).channels[0].missing_count == 3200


@pytest.mark.parametrize(
    ("name", "suffix"), [("a.csv.gz", ".csv"), ("a.NPY.zst", ".npy"), ("2004.02.12.gz", ""), ("a.pdf.gz", None)]
)
def test_recording_suffix_of_compressed_file(tmp_path, name, suffix):
    assert get_recording_suffix(tmp_path / name) == suffix


def test_compressed_binary_recording_is_read(tmp_path):
    np.save(tmp_path / "a.npy", SIGNAL)
    (tmp_path / "a.npy.gz").write_bytes(gzip.compress((tmp_path / "a.npy").read_bytes()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.npy", "export/a.npy")
    for name in ("a.npy.gz", "a.zip"):
        np.testing.assert_array_equal(read_recording(tmp_path / name, RIG).channels[0].longest_segment.samples, SIGNAL)


def test_size_limit_applies_before_decompression_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_FILE_BYTES", 10**6)
    # A reader that reached the truncated end would call the file damaged.
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"0.1\n" * 5_000_000, 1)[:-100])
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        read_recording(tmp_path / "a.csv.gz", RIG)
