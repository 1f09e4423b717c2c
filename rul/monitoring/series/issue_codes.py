"""Codes of the data-quality issues of a series of recordings."""

from enum import unique

from rul.core.data_quality import IssueCode


@unique
class SeriesIssueCode(IssueCode):
    """An issue's `unit` is the file's path within the input directory, and its `column` the channel's number from 1."""

    # Files
    AUXILIARY_FILE = "It is not a recording of vibration."
    DUPLICATE_FILE = "It is a copy of {value}, or a note on it."
    CONFLICTING_FILE = "It is named like {value}, but its content differs. Rename it, or remove one of the two."
    FILE_OUTSIDE_SERIES = (
        "It is not named like the series ({value}), so its position in it is unknown. Rename it, or move it out."
    )
    FILE_OUTSIDE_MACHINES = "It may be a recording, but is in no machine's directory. Move it into one."
    UNSUPPORTED_FORMAT = "It may hold recordings, but its format is not {value}. Convert it, or move it out."
    SERIES_RENAMED = "The prefix or the directory changes after {value}. The files were read as one series."
    UNREADABLE_DIRECTORY = "The directory may hold recordings, but permission to read it is denied."
    UNREADABLE_MACHINE = "{value}"

    # Snapshots
    CHANNEL_COUNT_CHANGED = "It has {value} channels, unlike the first recordings."
    CHANNEL_ORDER_CHANGED = "Its columns are in another order than those of the first recordings."
    TRUNCATED_RECORDING = "It is truncated, at {value:.0%} of the preceding recordings' length."
    NO_VIBRATION = "The machine was stopped, or the sensor off: there is hardly any vibration."
    ONLY_NOISE = "The machine was stopped, or the sensor off: there is only noise."

    # Channels
    CHANNEL_DROPOUT = "Channel {column} has no usable recording from snapshot {value} on."
    NO_RECORDING_SINCE_CHANGE = "Channel {column} has not recorded the bearing that was installed at snapshot {value}."
    SENSOR_NOISE = (
        "From snapshot {value} on, channel {column} holds only noise or mains hum, as a stopped machine or a dead "
        "sensor gives. If the machine runs at the frequency of the mains, give rig.rpm."
    )
