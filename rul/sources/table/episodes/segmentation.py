"""Splitting machines' histories into episodes, at failures, repairs and installations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from rul.sources.table.events.event_log import Event, EventLog
from rul.sources.table.events.labels import EventType
from rul.sources.table.parsing.times import Times
from rul.sources.table.sorted_rows import SortedRows

MAX_REPAIR_STOP_FRACTION = 0.5  # of a typical lifetime; a machine with rows for longer after a failure ran again
_RENEWAL_TYPES = (EventType.REPAIR, EventType.INSTALLATION)
_ONE_DAY = np.timedelta64(1, "D")


class Episode(NamedTuple):
    """The interval between two events of a machine or part. It holds the sorted rows `start:stop`, possibly none."""

    machine: int  # index in `SortedRows.machine_names`
    start: int
    stop: int
    start_event: Event | None  # None before the machine's first event
    end_event: Event | None  # None after its last
    part: str = ""

    @property
    def has_rows(self) -> bool:
        return self.stop > self.start

    @property
    def failed(self) -> bool:
        return self.end_event is not None and self.end_event.event_type is EventType.FAILURE

    @property
    def ends_with_installation(self) -> bool:
        """Whether the next installation ends it, which does not say when this unit was removed."""
        return self.end_event is not None and self.end_event.event_type is EventType.INSTALLATION

    @property
    def has_logged_outcome(self) -> bool:
        """Whether the log says if it ended in failure. A repair alone does not."""
        return self.end_event is not None and self.end_event.event_type not in _RENEWAL_TYPES

    @property
    def follows_failure(self) -> bool:
        return self.start_event is not None and self.start_event.event_type is EventType.FAILURE

    @property
    def is_failure_to_repair(self) -> bool:
        return self.follows_failure and self.end_event is not None and self.end_event.event_type in _RENEWAL_TYPES


def split_into_episodes(sorted_rows: SortedRows, event_log: EventLog) -> list[Episode]:
    """Split the rows of each machine and part at its events. The result is in order of machine, part and time."""
    bounds = sorted_rows.machine_bounds.tolist()
    episodes: list[Episode] = []
    for machine in range(len(sorted_rows.machine_names)):
        for part in event_log.parts or [""]:
            history = Episode(machine, bounds[machine], bounds[machine + 1], None, None, part)
            episodes += _split_history(history, sorted_rows.time, event_log) if event_log.events else [history]
    return episodes


def build_episode_per_row(sorted_rows: SortedRows, installation_times: Times) -> list[Episode] | None:
    """Return an episode for each row if each has a distinct entry in `installation_times`, and otherwise None.

    Splitting by time would fail here, since the next installation may fall on the day that a life ends.
    """
    machines = sorted_rows.machine_index.tolist()
    has_duplicates = pd.DataFrame({"machine": machines, "time": installation_times}).duplicated().any()
    if has_duplicates or np.isnan(installation_times).any():
        return None
    events = [Event(time, EventType.INSTALLATION) for time in installation_times]
    episodes = []
    for row, machine in enumerate(machines):
        has_successor = machines[row + 1 : row + 2] == [machine]
        episodes.append(Episode(machine, row, row + 1, events[row], events[row + 1] if has_successor else None))
    return episodes


def select_operating_episodes(episodes: list[Episode], times: Times) -> list[Episode]:
    """Return the episodes that have rows, except the stops between a failure and its repair.

    Args:
        episodes: All episodes. If none runs from a failure to a repair, repairs are not logged and there are no stops.
        times: The time of each sorted row.
    """
    has_logged_repairs = any(episode.is_failure_to_repair for episode in episodes)
    episodes = [episode for episode in episodes if episode.has_rows]
    if not has_logged_repairs:
        return episodes
    durations = [times[episode.stop - 1] - times[episode.start] for episode in episodes]
    lifetimes = [duration for episode, duration in zip(episodes, durations, strict=True) if episode.failed]
    if not lifetimes:
        return episodes
    max_stop_duration = np.median(lifetimes) * MAX_REPAIR_STOP_FRACTION
    operating_episodes = []
    for episode, duration in zip(episodes, durations, strict=True):
        awaits_repair = episode.follows_failure and episode.end_event is None
        is_stop = (episode.is_failure_to_repair or awaits_repair) and duration < max_stop_duration
        if not is_stop:
            operating_episodes.append(episode)
    return operating_episodes


def _split_history(history: Episode, times: Times, event_log: EventLog) -> Iterator[Episode]:
    """A row at the time of an event belongs to the episode that the event ends, if the machine was running."""
    machine, start, stop, start_event, _, part = history
    events = {event for event in event_log.events.get(machine, ()) if not part or event.part in ("", part)}
    previous_start_time = times[start]
    for event in sorted(events, key=lambda event: (event.time, event.event_type.value, event.part)):
        episode = Episode(machine, start, stop, start_event, event, part)
        remaining_times = times[start:stop]
        is_installation = event.event_type is EventType.INSTALLATION
        is_repair_stop = False
        if start_event and episode.is_failure_to_repair:
            previous_lifetime = start_event.time - previous_start_time
            is_repair_stop = event.time - start_event.time <= previous_lifetime * MAX_REPAIR_STOP_FRACTION
        has_earlier_row = (remaining_times[:1] < event.time).any()
        was_running = episode.failed or (has_earlier_row and not is_repair_stop and not is_installation)
        includes_event_row = was_running and not event_log.is_log_only
        episode_stop = start + int(
            np.searchsorted(remaining_times, event.time, "right" if includes_event_row else "left")
        )
        next_start = episode_stop
        if event_log.is_date_only and not is_installation and (was_running or episode_stop > start):
            event, episode_stop, next_start = _skip_event_day(times, event, episode_stop, stop)
        yield episode._replace(stop=episode_stop, end_event=event)
        if start_event:
            previous_start_time = start_event.time
        start = next_start
        start_event = event
    yield Episode(machine, start, stop, start_event, None, part)


def _skip_event_day(times: Times, event: Event, episode_stop: int, history_stop: int) -> tuple[Event, int, int]:
    """Return the event, the stop of its episode and the start of the next, for an event with no time of day.

    Rows from that day belong to neither episode, unless they are a failed machine's last rows.
    """
    next_day_start = episode_stop + int(np.searchsorted(times[episode_stop:history_stop], event.time + _ONE_DAY))
    if not (times[episode_stop:next_day_start] > event.time).any():
        return event, episode_stop, episode_stop
    if next_day_start == history_stop and event.event_type is EventType.FAILURE:
        return event._replace(time=times[history_stop - 1]), history_stop, history_stop
    return event, episode_stop, next_day_start
