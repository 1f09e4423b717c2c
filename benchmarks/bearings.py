"""`rul diagnose` and `rul monitor` on public and simulated bearings.

python -m benchmarks.bearings [cost] [ims_verdicts] [lives] [suspicions] [limits] [diagnoses] [simulated_faults] [faint]
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from rul import vibration
from rul.decisions.threshold_prognosis import compute_threshold_prognoses
from rul.monitoring.health import assess
from rul.monitoring.verdict import judge
from rul.sources.datasets import cwru, femto, ims, simulated_bearing
from rul.sources.datasets.simulated_machine import SimulatedMachine
from rul.sources.recordings.reader import read_recording
from rul.sources.rig import Rig
from rul.vibration.diagnosis.pipeline import DEFAULT_SPEED_TOLERANCE
from rul.vibration.geometry import FAULT_LOCATIONS
from rul.vibration.onset import MIN_SNAPSHOT_COUNT
from rul.vibration.simulation import simulate_background_vibration, simulate_defect_vibration

FAULT_BY_CWRU_FILE = {
    97: "none",
    105: "inner_race",
    169: "inner_race",
    130: "outer_race",
    234: "outer_race",
    222: "ball",
}


def measure_resource_usage() -> pd.DataFrame:
    """Time of whole processes. Memory is the peak of the largest process so far."""
    signal = np.random.default_rng(0).normal(size=512_000)
    start_time = time.perf_counter()
    vibration.diagnose(signal, 51_200, 25, Rig.from_name("cwru").compute_fault_orders())
    rows = {"vibration.diagnose, 10 s at 51.2 kHz": {"seconds": time.perf_counter() - start_time}}
    with tempfile.TemporaryDirectory() as temporary_directory:
        monitor = ["monitor", "input=ims2", "rig=ims", f"cache={temporary_directory}"]
        commands = {
            "diagnose": ["diagnose", "input=cwru/105", "rig=cwru"],
            "monitor": monitor,
            "monitor again": monitor,
        }
        for name, arguments in commands.items():
            start_time = time.perf_counter()
            command = [sys.executable, "-m", "rul", *arguments, f"output={temporary_directory}/{arguments[0]}"]
            subprocess.run(command, check=True, capture_output=True)
            peak_megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
            rows[name] = {"seconds": time.perf_counter() - start_time, "MB": peak_megabytes}
    return pd.DataFrame(rows).T


def list_ims_verdict_changes() -> pd.DataFrame:
    """Each change of a verdict in IMS test 2, which is evaluated again after every snapshot."""
    table = assess(ims.fetch_directory(2), Rig.from_name("ims")).table
    frequencies = table.query("channel == 1 and 550 <= snapshot <= 980")["cyclic_frequency"]
    print(f"Within 1% of 236.4 Hz from snapshot 550 to 980: {np.mean(np.abs(frequencies / 236.4 - 1) <= 0.01):.1%}")
    healthy = table.query("snapshot <= 500")
    print("Single snapshots up to 500:", pd.crosstab(healthy["bearing"], healthy["condition"]), sep="\n")
    rows = {
        last_snapshot: {
            verdict.name: " ".join(map(str, filter(None, (verdict.status, verdict.fault, verdict.onset))))
            for verdict in judge(table.query(f"snapshot <= {last_snapshot}"))
        }
        for last_snapshot in table["snapshot"].unique()
    }
    verdicts = pd.DataFrame(rows).T
    return verdicts[(verdicts != verdicts.shift()).any(axis=1)]


def score_run_to_failure() -> pd.DataFrame:
    """The final status of FEMTO and simulated bearings, and the alarms at 20 cutoffs before the onset."""
    inputs = {name: (femto.fetch_directory(name), "femto") for name in femto.LEARNING_BEARINGS}
    for seed in range(3):
        truth = simulated_bearing.SimulatedBearing.from_seed(seed)
        inputs[f"simulated {truth.fault} from {truth.onset}"] = (simulated_bearing.get_cached_directory(seed), "demo")
    rows = {}
    curves = []
    for name, (directory, rig) in inputs.items():
        table = assess(directory, Rig.from_name(rig)).table
        verdict = judge(table)[0]
        cutoffs = np.linspace(1, (verdict.onset or 2) - 1, 20)
        false_alarm_count = sum(
            judge(table[table["snapshot"] <= cutoff])[0].status == "degrading" for cutoff in cutoffs
        )
        rows[name] = (
            table["snapshot"].max(),
            verdict.status,
            verdict.onset,
            verdict.alarm,
            verdict.fault,
            false_alarm_count,
        )
        if rig == "femto":
            curves.append(table.query("channel == 1"))
    for column in ("rms", "health_index"):
        indices = [curve[column].to_numpy() for curve in curves]
        measures = {
            "monotonicity": np.mean([vibration.monotonicity(index, smoothing=50) for index in indices]),
            "trendability": vibration.trendability(indices),
            "prognosability": vibration.prognosability(indices),
        }
        print(f"FEMTO's horizontal {column}:", *(f"{name} {value:.2f}" for name, value in measures.items()))
    return pd.DataFrame(rows, ["snapshots", "status", "onset", "alarm", "fault", "false alarms"]).T


def count_healthy_statuses() -> pd.DataFrame:
    """Statuses of healthy bearings that have a baseline. FEMTO's count as healthy for half the time to the onset."""
    tables = {"IMS test 2, before 533": [(assess(ims.fetch_directory(2), Rig.from_name("ims")).table, 532, 1)]}
    for name in femto.LEARNING_BEARINGS:
        table = assess(femto.fetch_directory(name), Rig.from_name("femto")).table
        tables[name] = [(table, judge(table)[0].onset // 2, 2)]
    tables["simulated"] = [(_assess_healthy_machine(seed), 60, 2) for seed in range(30)]
    rows = {
        name: Counter(
            verdict.status
            for table, end, step in series
            for last_snapshot in range(MIN_SNAPSHOT_COUNT, end + 1, step)
            for verdict in judge(table[table["snapshot"] <= last_snapshot])
        )
        for name, series in tables.items()
    }
    return pd.DataFrame(rows).T.fillna(0).astype(int)


def score_threshold_prognoses() -> pd.DataFrame:
    """The time until 1.5, 2, 3 and 4 times the initial RMS, at eight cutoffs between the alarm and each crossing."""
    inputs = [
        (ims.fetch_directory(2), "ims"),
        *((femto.fetch_directory(name), "femto") for name in femto.LEARNING_BEARINGS),
    ]
    inputs += [(simulated_bearing.get_cached_directory(seed), "demo") for seed in range(3)]
    rows = []
    for directory, rig in inputs:
        table = assess(directory, Rig.from_name(rig)).table
        verdict = judge(table)[0]
        table = table[table["bearing"] == verdict.name]
        rms, times = (table.groupby("snapshot")[column].max() for column in ("rms", "time"))
        for threshold in rms.head(30).median() * np.array([1.5, 2, 3, 4]):
            is_above = rms[::-1].rolling(3).min()[::-1] >= threshold  # for three consecutive snapshots
            end = min(rms.index[is_above & (rms.index >= verdict.since)], default=0)
            for cutoff in np.linspace(verdict.alarm, end, 8 * (end > verdict.alarm + 8), endpoint=False, dtype=int):
                history = table[table["snapshot"] <= cutoff]
                life = compute_threshold_prognoses(history, judge(history), "rms", threshold)[0].life
                if life:
                    truth = times[end] - history["time"].max()
                    lower, upper = life[-1].compute_interval()
                    ratio = life.point[-1] / truth
                    rows.append((rig, 100 * (truth < lower), 100 * (truth > upper), 100 * (0.5 < ratio < 2)))
    by_rig = pd.DataFrame(
        rows, columns=["rig", "below the interval, %", "above the interval, %", "within a factor of 2, %"]
    ).groupby("rig")
    return by_rig.mean().assign(cutoffs=by_rig.size())


def _assess_healthy_machine(seed: int) -> pd.DataFrame:
    """Return the health table of 60 snapshots at a random speed, length and level. The level varies by up to 20%."""
    rng = np.random.default_rng(seed)
    rig = Rig.from_name("demo").model_copy(update={"rpm": rng.uniform(900, 3600)})
    sample_count = rng.choice([4096, 8192])
    log_level_std = rng.uniform(0, 0.2)
    level = 10 ** rng.uniform(-3, 2)
    with tempfile.TemporaryDirectory() as temporary_directory:
        for number in range(60):
            signal = simulate_background_vibration(rng, rig.rpm / 60, sample_count, rig.sample_rate)
            np.save(f"{temporary_directory}/{number}.npy", level * rng.lognormal(0, log_level_std) * signal)
        return assess(Path(temporary_directory), rig, workers=1, cache=Path(temporary_directory, "cache")).table


def diagnose_cwru_files() -> pd.DataFrame:
    """CWRU's drive end: as published, with a wrong speed, and with white noise of twice the signal's RMS added."""
    rig = Rig.from_name("cwru")
    rng = np.random.default_rng(0)
    rows = {}
    for number, truth in FAULT_BY_CWRU_FILE.items():
        recording = read_recording(cwru.fetch_file(number), rig)
        segment = recording.channels[0].longest_segment
        signal = segment.samples
        cases = {"as published": (signal, 1), "speed -4%": (signal, 0.96), "speed +4%": (signal, 1.04)}
        cases["noisy"] = (signal + rng.normal(0, 2 * signal.std(), len(signal)), 1)
        rows[number] = {"truth": truth} | {
            case: vibration.diagnose(
                samples, segment.sample_rate, speed * recording.rpm / 60, rig.compute_fault_orders()
            ).fault
            for case, (samples, speed) in cases.items()
        }
    return pd.DataFrame(rows).T


def score_simulated_faults() -> pd.DataFrame:
    """One-second simulations of the IMS rig, with speed errors up to 2%, by the defect's RMS over the background's."""
    orders = Rig.from_name("ims").compute_fault_orders()
    rng = np.random.default_rng(0)
    sample_rate = 20_480
    false_alarm_count = sum(
        vibration.diagnose(rng.normal(size=sample_rate), sample_rate, 100 / 3, orders).condition != "normal"
        for _ in range(1000)
    )
    print(f"Pure noise is not normal in {false_alarm_count} of 1000 trials")
    rows = []
    for level in (0.1, 0.2, 0.3, 0.5, 1, 5):
        for fault in FAULT_LOCATIONS * 25:
            recording = (100 / 3 * rng.uniform(0.98, 1.02), sample_rate, sample_rate)
            signal = simulate_background_vibration(rng, *recording) + level * simulate_defect_vibration(
                rng, fault, orders, *recording
            )
            diagnosed_fault = vibration.diagnose(signal, sample_rate, 100 / 3, orders).fault
            rows.append((level, {fault: "correct", "none": "none"}.get(diagnosed_fault, "wrong")))
    return pd.DataFrame(rows, columns=["level", "diagnosis"]).value_counts().unstack(fill_value=0).sort_index()


def score_weak_defects() -> pd.DataFrame:
    """The detection rate of weak outer-race defects, in %, at a false alarm rate of 2%.

    The machines have no other imperfections, and OACYCBD searches only near the outer-race frequency.
    """
    scores = []
    for seed in range(1000):
        machine = SimulatedMachine(np.random.default_rng([2, seed]), DEFAULT_SPEED_TOLERANCE)
        power = (0, 0, 0.1, 0.2, 0.5)[seed % 5]
        if power:
            machine.add_defect("outer_race", power)
        signal = machine.record_signal()
        sample_rate = machine.sample_rate
        shaft_hz = machine.stated_shaft_hz
        diagnosis = vibration.diagnose(signal, sample_rate, shaft_hz, machine.orders)
        fault_hz = shaft_hz * machine.orders["outer_race"]
        step = sample_rate / len(signal)
        filtered = vibration.oacycbd(
            signal, sample_rate, search=(0.92 * fault_hz - step, max(1.08 * fault_hz + step, 8 * step))
        )
        filtered_diagnosis = (
            vibration.diagnose(filtered.signal, sample_rate, shaft_hz, machine.orders)
            if len(filtered.signal) > 2.1 * sample_rate / shaft_hz
            else diagnosis
        )
        probabilities = [result.evidence["outer_race"].probability for result in (diagnosis, filtered_diagnosis)]
        scores.append(
            (power, *probabilities, _compute_harmonic_score(filtered.signal, sample_rate, fault_hz), filtered.kappa)
        )
    table = pd.DataFrame(
        scores, columns=["power", "diagnosis", "diagnosis of OACYCBD", "its harmonic score", "its kappa"]
    ).set_index("power")
    ranks = table.apply(lambda column: np.searchsorted(np.sort(column.loc[0]), column))
    for name in table.columns[1:]:
        ranks[f"diagnosis or {name}"] = ranks[["diagnosis", name]].max(axis=1)
    return 100 * (ranks > ranks.loc[0].quantile(0.98)).groupby("power").mean().T


def _compute_harmonic_score(signal: np.ndarray, sample_rate: float, fault_hz: float) -> float:
    """Return the largest log sum of three harmonics of the envelope spectrum within 8%, relative to their medians."""
    spectrum = vibration.envelope_spectrum(signal, sample_rate)
    lines = np.interp(
        np.outer(np.linspace(0.92, 1.08, 2001), [1, 2, 3]) * fault_hz, spectrum.frequency, spectrum.amplitude
    )
    return float(np.log(lines / np.median(lines, axis=0)).sum(axis=1).max())


if __name__ == "__main__":
    parts = {
        "cost": measure_resource_usage,
        "ims_verdicts": list_ims_verdict_changes,
        "lives": score_run_to_failure,
        "suspicions": count_healthy_statuses,
        "limits": score_threshold_prognoses,
        "diagnoses": diagnose_cwru_files,
        "simulated_faults": score_simulated_faults,
        "faint": score_weak_defects,
    }
    for name in sys.argv[1:] or parts:
        print(parts[name].__doc__, parts[name]().round(2).to_string(), sep="\n", end="\n\n", flush=True)
