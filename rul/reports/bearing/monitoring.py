"""The reports of `rul monitor`: the page of one machine, and the overview of several."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rul.monitoring.advice import MaintenanceAdvice
from rul.monitoring.health import HealthAssessment
from rul.monitoring.series.issue_codes import SeriesIssueCode
from rul.monitoring.verdict import BearingStatus
from rul.reports.bearing.durations import format_seconds
from rul.reports.bearing.spectra import format_fault_name
from rul.reports.bearing.trend_figure import plot_channel_trends
from rul.reports.page import Banner, Card, Fragment, Page, Section
from rul.sources.datasets.simulated_bearing import is_simulated
from rul.sources.rig import Rig
from rul.vibration.onset import MIN_SNAPSHOT_COUNT
from rul.vibration.severity import VELOCITY_CAVEAT, ZONE_DESCRIPTIONS

_TONE_BY_STATUS = {"degrading": "bad", "suspect": "warn", "unknown": "warn", "cross_talk": "warn", "healthy": "good"}


def describe_status(bearing: BearingStatus) -> str:
    """Return the finding on `bearing` as a phrase, followed by the sentences of its `reason`."""
    text = _summarize_finding(bearing)
    if bearing.changed:
        text += f"; the bearing was changed before snapshot {bearing.changed}"
    if bearing.reason:
        text += f". {bearing.reason}"
    return text


def _summarize_finding(bearing: BearingStatus) -> str:
    if bearing.status == "healthy":
        return "no sustained rise in vibration"
    if bearing.status == "cross_talk":
        return f"its sensor picks up the vibration of {bearing.source}"
    if bearing.status != "degrading":
        return f"since snapshot {bearing.since}"
    onset = f"since snapshot {bearing.onset}" if bearing.onset else "since before its first snapshot"
    if bearing.fault:
        return f"{format_fault_name(bearing.fault)} defect, {onset}"
    return f"{onset}; fault location not identified"


def list_limitations(health: HealthAssessment) -> list[str]:
    """Return the notes of `health`, and what its recordings could not show, with the option that would help."""
    table = health.table
    notes = list(health.notes)
    usable_count = table["snapshot"].nunique()
    if usable_count < MIN_SNAPSHOT_COUNT:
        notes.append(
            f"A baseline needs {MIN_SNAPSHOT_COUNT} snapshots. With {usable_count}, no bearing is reported as healthy."
        )
    if table["fault"].isna().all():
        notes.append("No fault can be located without the shaft speed (rig.rpm) and the bearing's geometry.")
    if table["time"].isna().all():
        notes.append(
            "The file names determine no times. Give the seconds between the files with rig.interval=..., or, if the "
            "names have dates, their order with date_order=dmy, mdy or ymd."
        )
    replacements = table.query("fitted > 1")[["bearing", "fitted"]].drop_duplicates()
    for name, snapshot in replacements.itertuples(index=False):
        file = table.loc[table["snapshot"] >= snapshot, "file"].iloc[0]
        notes.append(f"A new baseline for {name} starts at snapshot {snapshot} ({file}), after a bearing replacement.")
    if health.snapshot_count - table["snapshot"].max() >= MIN_SNAPSHOT_COUNT:
        notes.append("If the machine is running with a new bearing or another sensor, give the time with changes=...")
    dropout_channels = {issue.column for issue in health.issues if issue.code is SeriesIssueCode.CHANNEL_DROPOUT}
    working_channels = sorted(set(table["channel"]) - dropout_channels)
    if dropout_channels and working_channels:
        notes.append(f"To use only the working channels, give rig.channels=[{','.join(map(str, working_channels))}].")
    return notes


def build_monitoring_page(
    directory: Path,
    rig: Rig,
    health: HealthAssessment,
    advice: Sequence[MaintenanceAdvice],
    extra_sections: Sequence[Section],
) -> Page:
    """Return the page of one machine.

    Args:
        directory: The machine's recordings.
        rig: The machine's description, for its units and alarm limits.
        health: The measurements.
        advice: The status and the recommended action of each bearing.
        extra_sections: Inserted before the bearings' trends.
    """
    limitations = list_limitations(health)
    sections = [Section("Limitations of this report", [limitations])] if limitations else []
    sections += extra_sections
    sections += [_build_bearing_section(bearing_advice, health, rig) for bearing_advice in advice]
    if len(health.exclusions):
        sections.append(Section("Excluded recordings", [health.exclusions]))
    cards = [
        Card(bearing.name, _format_status(bearing), describe_status(bearing), _TONE_BY_STATUS[bearing.status])
        for bearing in (bearing_advice.verdict for bearing_advice in advice)
    ]
    title = f"Bearings in {directory.resolve().name}"
    introduction = f"Based on {_describe_period(health.table)}."
    return Page(title, introduction, sections, cards, is_simulated(directory), build_status_banner(advice))


def build_status_banner(advice: Sequence[MaintenanceAdvice]) -> Banner:
    """Return the bearings of `advice` that need attention, and the action for the most urgent one."""
    bearings = [bearing_advice.verdict for bearing_advice in advice]
    sentences = []
    for status in ("degrading", "suspect", "unknown"):
        findings = [
            f"{bearing.name} ({_summarize_finding(bearing)})" for bearing in bearings if bearing.status == status
        ]
        if findings:
            sentences.append(f"{status.capitalize()}: {', '.join(findings)}")
    worst = min(advice, key=lambda bearing_advice: bearing_advice.urgency_key)
    heading = ". ".join(sentences) or "No bearing is degrading"
    return Banner(_get_banner_tone(worst.verdict.status, worst.zone), heading, worst.action)


def build_machines_page(directory: Path, machines: Sequence[Mapping[str, Any]], simulated: bool) -> Page:
    """Return the overview of `machines`, the summary rows of the subdirectories of `directory`, worst first."""
    counts = pd.Series([machine["status"] for machine in machines]).value_counts()
    cards = [Card(name, str(counts[name]), "", tone) for name, tone in _TONE_BY_STATUS.items() if name in counts]
    rows = [
        {**machine, "tone": _TONE_BY_STATUS[machine["status"]], "life": format_remaining_life(machine)}
        for machine in machines
    ]
    worst = machines[0]
    is_all_healthy = counts.get("healthy") == len(machines)
    heading = "No machine is degrading" if is_all_healthy else f"See to {worst['machine']} first"
    banner = Banner(_get_banner_tone(worst["status"], worst["zone"]), heading, worst["action"])
    introduction = "Each machine is listed with its worst bearing. Its name links to its own report."
    sections = [Section("Machines, worst first", [Fragment("machines.html", rows)])]
    return Page(f"Machines in {directory.resolve().name}", introduction, sections, cards, simulated, banner)


def format_remaining_life(life: Mapping[str, Any]) -> str | None:
    """Format the entries `rul`, `lower` and `upper` of `life`, in seconds or None. Return None if all are unknown."""
    if life["lower"] is None:
        return None
    if life["upper"] == 0:
        return "none"
    lower = format_seconds(life["lower"])
    interval = f"{lower} or more" if life["upper"] is None else f"{lower} to {format_seconds(life['upper'])}"
    return interval if life["rul"] is None else f"{format_seconds(life['rul'])} ({interval})"


def _get_banner_tone(status: str, zone: str | None) -> str:
    return "bad" if zone == "D" else _TONE_BY_STATUS[status]


def _format_status(bearing: BearingStatus) -> str:
    return bearing.status.replace("_", "-")


def _describe_period(table: pd.DataFrame) -> str:
    text = f"{table['snapshot'].nunique():,} snapshots"
    seconds = table["time"].max() - table["time"].min()
    return f"{text} over {format_seconds(seconds)}" if seconds > 0 else text


def _build_bearing_section(advice: MaintenanceAdvice, health: HealthAssessment, rig: Rig) -> Section:
    bearing = advice.verdict
    rows = health.table[health.table["bearing"] == bearing.name]
    text = f"{_format_status(bearing).capitalize()}: {describe_status(bearing)}"
    if not bearing.reason:
        text += "."
    if rows.empty:
        return Section(bearing.name, [text])
    if bearing.onset:
        onset_row = rows[rows["snapshot"] == bearing.onset].iloc[0]
        seconds_since_onset = rows["time"].max() - onset_row["time"]
        text += f" The onset is at {onset_row['file']}"
        text += f", {format_seconds(seconds_since_onset)} before the last snapshot." if seconds_since_onset > 0 else "."
        text += f" The alarm was raised at snapshot {bearing.alarm}."
    if pd.notna(advice.velocity):
        text += f" Its velocity is {advice.velocity:.3g} mm/s"
        text += f", in zone {advice.zone}: {ZONE_DESCRIPTIONS[advice.zone]}." if advice.zone else "."
        if bearing.status == "degrading":
            text += f" {VELOCITY_CAVEAT}"
    channel = bearing.channel or rows["channel"][rows["snapshot"].idxmax()]
    if rows["channel"].nunique() > 1:
        text += f" The figure shows channel {channel}."
    history = rows[rows["channel"] == channel]
    return Section(bearing.name, [text, plot_channel_trends(history, health.band_rms[history.index], bearing, rig)])
