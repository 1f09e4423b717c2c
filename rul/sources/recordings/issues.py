"""Codes of the data-quality issues of one vibration recording."""

from enum import unique

from rul.core.data_quality import DataQualityIssue, IssueCode, Severity


@unique
class RecordingIssueCode(IssueCode):
    """An issue's `unit` is the file's name, and its `column` the channel's number from 1, or None for the file.

    Messages name neither, because reports list them beside the message.
    """

    # Files
    UNREADABLE_FILE = "{value} The file was not diagnosed."
    UNSUPPORTED_FILE = "The file was not read, because its format is not {value}."
    NOT_A_RECORDING = "The file was not read, because it is {value}."
    TRUNCATED_FILE = "The file is truncated, so the end of the recording is missing."
    MACHINE_STOPPED = "The machine was stopped: its speed is 0."
    DATA_NOT_READ = "These parts of the file were not read: {value}."

    # Channels
    UNUSABLE_CHANNEL = "{value} The channel was not diagnosed."
    NOT_VIBRATION = "The channel {value} is not vibration. To diagnose it anyway, list it in rig.channels."
    PULSE_CHANNEL = (
        "The channel holds pulses, and was not diagnosed. If they are a tachometer's, give rig.tachometer={value}."
    )
    NO_MACHINE_SIGNAL = (
        "The channel holds only broadband noise, without shaft harmonics or resonances. Check that the sensor works "
        "and that the machine was running."
    )
    LOW_SAMPLE_RATE = (
        "The sample rate of {value:,g} Hz may exclude the resonances that a damaged bearing excites. "
        "Record at 5,000 Hz or more."
    )
    SHORT_RECORDING = (
        "The signal spans only {value:.0f} revolutions without a gap. With fewer than 20, only severe damage shows."
    )

    # Samples
    MISSING_SAMPLES = "Samples are missing, stuck at one value or in fragments too short to diagnose: {value}."
    SIGNAL_DROPOUT = (
        "The level falls to less than a fifth by the end of the signal. Check that the sensor stayed connected and "
        "that the machine kept running."
    )
    SEGMENTED_SIGNAL = "Gaps or changes of sample rate divide the signal into {value} segments, diagnosed separately."

    # Velocity
    VELOCITY_NOT_MEASURED = (
        "The velocity was not measured. That needs a sample rate of 2,000 Hz and 0.3 s without a gap, or more for a "
        "slow shaft: 0.4 s below 860 rpm, and both 1.5 s and 4.2 revolutions below 660 rpm."
    )
    HIGH_VELOCITY_BOUND = "The velocity is at least {value:.3g} mm/s, which damages some classes of machine."
    MACHINE_CLASS_REQUIRED = (
        "The velocity of {value:.3g} mm/s is too high for some classes of machine. "
        "Give rig.machine_class or rig.velocity_alarm."
    )


TRUNCATION_ISSUE = DataQualityIssue(RecordingIssueCode.TRUNCATED_FILE, Severity.CRITICAL)
