"""A bearing is never `healthy` on the basis of data that was not checked."""

import gzip
import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile
from scipy.signal import butter, lfilter, resample_poly

from rul.core.data_quality import Severity
from rul.core.errors import InputError
from rul.core.io.results import write_csv
from rul.decisions.threshold_prognosis import compute_threshold_prognoses
from rul.monitoring.health import assess
from rul.monitoring.health_file import read_health_table
from rul.monitoring.series.snapshots import list_machines
from rul.monitoring.verdict import judge
from rul.sources.rig import Rig
from rul.vibration.simulation import simulate_defect_vibration

pytestmark = pytest.mark.slow

SAMPLE_RATE = 12_000
SAMPLE_COUNT = 2048
HEALTHY_COUNT = 14
DATES = pd.date_range("2023-12-18", periods=40)  # the first after the healthy ones is 1 January
RIG = Rig(sample_rate=SAMPLE_RATE, bearings=("pump",))
ORDERS = Rig.from_name("demo").compute_fault_orders()
NOISE_FILTERS = {
    "white": ([1], [1]),
    "brown": ([1], [1, -0.99]),
    "blue": ([1, -1], [1]),
    "band": butter(2, (0.3, 0.6), "band"),
}


def simulate_samples(seed, severity=0.0):
    """Two channels of one bearing, in g. Only the second shows its defect."""
    rng = np.random.default_rng(seed)
    time = np.arange(SAMPLE_COUNT) / SAMPLE_RATE
    samples = rng.normal(size=(2, SAMPLE_COUNT)) + np.sin(2 * np.pi * 570 * time) + np.sin(2 * np.pi * 30 * time)
    samples[1] += severity * simulate_defect_vibration(rng, "outer_race", ORDERS, 30, SAMPLE_COUNT, SAMPLE_RATE)
    return 0.01 * samples


def simulate_noise(rng, color, rms):
    noise = lfilter(*NOISE_FILTERS[color], rng.normal(size=SAMPLE_COUNT))
    return rms * noise / noise.std()


class Series:
    """A directory of healthy recordings. They are measured once, as only the files after them change."""

    def __init__(self, directory):
        self.directory = directory
        self.cache = directory.with_name("cache")
        directory.mkdir()
        self._healthy_paths = [self.save(index, simulate_samples(index)) for index in range(HEALTHY_COUNT)]

    def save(self, index, samples, name_format="pump_%Y-%m-%d.npy"):
        path = self.directory / DATES[index].strftime(name_format)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, samples)
        return path

    def reset(self):
        for path in set(self.directory.iterdir()) - set(self._healthy_paths):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def assess(self, rig=RIG):
        return assess(self.directory, rig, workers=1, cache=self.cache)


@pytest.fixture(scope="module")
def shared_series(tmp_path_factory):
    return Series(tmp_path_factory.mktemp("series") / "pump")


@pytest.fixture
def series(shared_series):
    shared_series.reset()
    return shared_series


def get_verdict(health):
    """Return the one bearing's verdict, which a health.csv must give too."""
    [verdict] = judge(health.table)
    assert judge(pd.read_csv(io.StringIO(health.table.to_csv(index=False)))) == [verdict]
    return verdict


def get_critical_codes(issues):
    return {issue.code.name.lower() for issue in issues if issue.is_critical}


def move_file(path, name):
    target = path.parent / name
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)


def rename_prefix(path, date, rng):
    move_file(path, rng.choice(["pump1_DE_{}", "fan_{}", "{}", "temp_{}", "Copy of pump_{}"]).format(path.name[5:]))


def remove_date(path, date, rng):
    move_file(path, rng.choice(["latest {}.npy", "{}.npy", "pump_{}.npy"]).format(date.day))


def change_date_format(path, date, rng):
    date_format = rng.choice(["%m-%d-%y", "%d.%m.%Y", "%b-%d-%Y", "%y%m%d", "%d%b", "%Y_%j"])
    move_file(path, f"pump_{date:{date_format}}.npy")


def move_to_subdirectory(path, date, rng):
    move_file(path, f"{rng.choice(['2024', '2024/01', 'new', 'a/b'])}/{path.name}")


def compress_file(path, date, rng):
    with gzip.open(path.with_suffix(".csv.gz"), "wt") as file:
        np.savetxt(file, np.load(path).T, delimiter=",")
    path.unlink()


def change_suffix(path, date, rng):
    move_file(path, path.stem + rng.choice([".npy.part", ".bin", ".wav", ".txt", "", ".png"]))


def truncate_file(path, date, rng):
    path.write_bytes(path.read_bytes()[: rng.integers(path.stat().st_size)])


def truncate_samples(path, date, rng):
    np.save(path, np.load(path)[:, : rng.integers(10, 1500)])


def insert_nan(path, date, rng):
    samples = np.load(path)
    samples[1, rng.choice(SAMPLE_COUNT, rng.choice([1, 50, SAMPLE_COUNT]), replace=False)] = np.nan
    np.save(path, samples)


def write_garbage(path, date, rng):
    path.write_bytes(rng.bytes(path.stat().st_size))


def drop_channel(path, date, rng):
    np.save(path, np.load(path)[0])


def disconnect_sensor(path, date, rng):
    samples = np.load(path)
    samples[1] = simulate_noise(rng, rng.choice(list(NOISE_FILTERS)), rng.choice([0, 1e-4, 4e-3]))
    np.save(path, samples)


def lower_sample_rate(path, date, rng):
    factor = rng.choice([2, 4])
    samples = resample_poly(np.load(path), 1, factor, axis=1)
    wavfile.write(path.with_suffix(".wav"), SAMPLE_RATE // factor, np.ascontiguousarray(samples.T, np.float32))
    path.unlink()


CORRUPTIONS = (
    *(rename_prefix, remove_date, change_date_format, move_to_subdirectory, compress_file, change_suffix),
    *(truncate_file, truncate_samples, insert_nan, write_garbage, drop_channel, disconnect_sensor, lower_sample_rate),
)


@pytest.mark.parametrize("seed", range(3 * len(CORRUPTIONS)))
def test_damaged_series_is_never_healthy_after_corruption_of_newest_files(series, seed):
    """Each corruption applies to all damaged files in two seeds. In the third, each file draws its own."""
    rng = np.random.default_rng(seed)
    is_mixed = seed >= 2 * len(CORRUPTIONS)
    for index in range(HEALTHY_COUNT, HEALTHY_COUNT + rng.choice([1, 2, 6])):
        path = series.save(index, simulate_samples(index, severity=6))
        corrupt = rng.choice(CORRUPTIONS) if is_mixed else CORRUPTIONS[seed % len(CORRUPTIONS)]
        corrupt(path, DATES[index], rng if is_mixed else np.random.default_rng(seed))
    assert list_machines(series.directory) == []
    try:
        health = series.assess()
    except InputError:
        return
    assert get_verdict(health).status in ("unknown", "suspect", "degrading")
    assert get_verdict(health).changed is None
    names = {path.relative_to(series.directory).as_posix() for path in series.directory.rglob("*") if path.is_file()}
    assert names == set(health.table["file"]) | set(health.exclusions["file"])
    assert set(health.exclusions["file"]) <= {issue.unit for issue in health.issues}


def test_harmless_files_are_reported_and_keep_the_status(series):
    newest = max(series.directory.iterdir())
    shutil.copy(newest, newest.with_stem(newest.stem + " (1)"))
    shutil.copy(newest, series.directory / "example.npy")
    np.savetxt(series.directory / "temp_00001.csv", np.random.default_rng(0).normal(60, 1, (600, 2)), delimiter=",")
    for name in ("README.txt", "speeds.csv", "greased 01-02-24.txt", ".DS_Store", "pump.jpg", f"{newest.stem}.json"):
        (series.directory / name).write_text("Some text.\n")
    health = series.assess()
    assert get_verdict(health).status == "healthy"
    assert [issue.severity for issue in health.issues] == [Severity.INFO] * 9


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("latest.npy", "file_outside_series"),
        ("fan_2024-01-01.npy", "file_outside_series"),
        ("pump_2023-12-31 (1).npy", "conflicting_file"),
    ],
)
def test_recording_outside_the_series_makes_status_unknown(series, name, code):
    series.save(0, simulate_samples(99), name)
    health = series.assess()
    verdict = get_verdict(health)
    assert (verdict.status, get_critical_codes(verdict.issues)) == ("unknown", {code})
    assert [issue.unit for issue in health.issues if issue.is_critical] == [name]
    assert name in verdict.reason


@pytest.mark.parametrize(
    ("pattern", "status"),
    [("x", "unknown"), ("x.", "healthy"), ("xx.", "unknown"), ("x.x..", "unknown"), ("xx....", "healthy")],
)
def test_unreadable_recording_counts_if_last_or_twice_in_last_five(series, pattern, status):
    for index, symbol in enumerate(pattern, HEALTHY_COUNT):
        path = series.save(index, simulate_samples(index))
        if symbol == "x":
            path.write_bytes(b"")
    health = series.assess()
    assert get_verdict(health).status == status
    assert ("unreadable_file" in get_critical_codes(health.issues)) == (status == "unknown")
    assert sum(issue.code.name == "UNREADABLE_FILE" for issue in health.issues) == pattern.count("x")


@pytest.mark.parametrize(("stopped_count", "status"), [(2, "healthy"), (3, "unknown")])
def test_stated_stop_keeps_the_status_for_two_snapshots(series, stopped_count, status):
    for index in range(HEALTHY_COUNT, HEALTHY_COUNT + stopped_count):
        series.save(index, np.zeros((2, SAMPLE_COUNT)), "pump_%Y-%m-%d_0rpm.npy")
    assert get_verdict(series.assess()).status == status


def test_health_file_keeps_a_dead_sensor_and_stays_readable_for_training(series, tmp_path):
    series.save(HEALTHY_COUNT, np.zeros((2, SAMPLE_COUNT)))
    write_csv(series.assess().table, tmp_path / "health.csv")
    table = pd.read_csv(tmp_path / "health.csv")
    [verdict] = judge(table)
    assert (verdict.status, verdict.since) == ("unknown", HEALTHY_COUNT + 1)
    assert json.loads(table["issues"].iloc[-1])[0]["code"] == "channel_dropout"
    assert read_health_table(tmp_path / "health.csv")["rms"].tolist() == pytest.approx(table["rms"].tolist())
    without_issues = table.drop(columns="issues")
    assert [judge(rows)[0].status for rows in (without_issues, without_issues[:-1])] == ["healthy", "unknown"]


def test_drop_in_level_at_a_rename_is_no_bearing_change(series):
    for index in range(HEALTHY_COUNT, HEALTHY_COUNT + 5):
        series.save(index, simulate_samples(index, severity=6))
    for index in range(HEALTHY_COUNT + 5, HEALTHY_COUNT + 13):
        series.save(index, simulate_samples(index), "pump_2_%Y-%m-%d.npy")
    verdict = get_verdict(series.assess())
    assert (verdict.status, verdict.since, verdict.changed) == ("degrading", HEALTHY_COUNT + 1, None)


def test_sensor_that_dies_after_an_alarm_is_no_bearing_change(series):
    rng = np.random.default_rng(0)
    for index in range(HEALTHY_COUNT, HEALTHY_COUNT + 13):
        samples = simulate_samples(index, severity=6)
        if index >= HEALTHY_COUNT + 5:
            samples[1] = simulate_noise(rng, "band", 0.01)
        series.save(index, samples)
    verdict = get_verdict(series.assess())
    assert (verdict.status, verdict.changed) == ("degrading", None)
    assert get_critical_codes(verdict.issues) == {"sensor_noise"}


def test_degrading_bearing_gets_no_life_while_its_newest_recording_is_unreadable(series):
    for index in range(HEALTHY_COUNT, HEALTHY_COUNT + 6):
        path = series.save(index, simulate_samples(index, severity=6))
    path.write_bytes(b"")
    table = series.assess().table
    verdicts = judge(table)
    lower_bounds = [
        compute_threshold_prognoses(table, verdicts, "rms", limit)[0].summary["lower"] for limit in (1.0, 0.03)
    ]
    assert (verdicts[0].status, lower_bounds) == ("degrading", [None, 0])


@pytest.mark.parametrize(("name", "code"), [("latest.rar", "unsupported_format"), ("latest.7z", "file_outside_series")])
def test_archive_beside_the_series_makes_status_unknown(series, name, code):
    (series.directory / name).write_bytes(bytes(4000))
    assert get_critical_codes(get_verdict(series.assess()).issues) == {code}


def test_temperature_channel_is_no_bearing(tmp_path):
    for number in range(13):
        columns = {"temperature": 60 + simulate_samples(number)[1], "vibration": simulate_samples(number)[0]}
        pd.DataFrame(columns).to_csv(tmp_path / f"{number}.csv", index=False)
    health = assess(tmp_path, RIG, workers=1)
    verdict = get_verdict(health)
    assert (verdict.name, verdict.status) == ("pump", "healthy")
    assert [(issue.code.name, issue.unit, issue.column) for issue in health.issues] == [("NOT_VIBRATION", None, 1)]


@pytest.mark.parametrize("color", [*NOISE_FILTERS, "quantized"])
def test_sensor_noise_from_the_start_is_unknown(tmp_path, color):
    rng = np.random.default_rng(0)
    for number in range(21):
        noise = simulate_noise(rng, "white" if color == "quantized" else color, 1e-4)
        np.save(tmp_path / f"{number}.npy", noise.round(4) if color == "quantized" else noise)
    verdict = get_verdict(assess(tmp_path, RIG, workers=1))
    assert (verdict.status, verdict.since) == ("unknown", 1)
    assert "sensor_noise" in get_critical_codes(verdict.issues)


@pytest.mark.parametrize(
    ("sample_rate", "seconds", "velocity", "options", "status"),
    [
        (6000, 0.5, 1, {}, "healthy"),
        (6000, 0.5, 20, {}, "suspect"),
        (6000, 0.5, 6, {}, "unknown"),
        (6000, 0.25, 1, {"machine_class": "medium_rigid"}, "unknown"),
        (6000, 0.25, 1, {"velocity_alarm": 4.0}, "unknown"),
        (6000, 0.25, 20, {}, "unknown"),
        (400, 4, 1, {}, "unknown"),
    ],
    ids=[
        "control",
        "no class",
        "class required",
        "class unchecked",
        "limit unchecked",
        "lower bound",
        "low sample rate",
    ],
)
def test_unchecked_velocity_or_low_sample_rate_is_not_healthy(
    tmp_path, sample_rate, seconds, velocity, options, status
):
    rng = np.random.default_rng(0)
    phase = 2 * np.pi * 30 * np.arange(round(seconds * sample_rate)) / sample_rate
    unbalance = velocity * 2**0.5 * 2 * np.pi * 30 / 9806.65 * np.sin(phase)  # g, for `velocity` in mm/s RMS
    for number in range(13):
        np.save(tmp_path / f"{number}.npy", unbalance + rng.normal(0, 0.01, len(phase)))
    rig = Rig(sample_rate=sample_rate, unit="g", **options)
    assert get_verdict(assess(tmp_path, rig, workers=1)).status == status
