"""The description of a machine that its recordings need: sampling, speed, bearing geometry and sensors."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, computed_field, model_validator

from rul.core.errors import InputError
from rul.core.settings import CONFIG_DIRECTORY, Settings
from rul.vibration.diagnosis.pipeline import DEFAULT_SPEED_TOLERANCE
from rul.vibration.geometry import FAULT_LOCATIONS, fault_orders
from rul.vibration.severity import DEFAULT_VELOCITY_LIMIT, ZONE_BOUNDARIES_MM_S, MachineClass, VibrationUnit

RIG_FILE_NAME = "rig.yaml"  # in a machine's directory
_GEOMETRY_FIELDS = ("rollers", "roller_diameter", "pitch_diameter")
_AsList = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class Bearing(Settings):
    """A bearing's geometry, or its fault frequencies from a data sheet, in multiples of the shaft frequency.

    conf/rig/custom.yaml describes each field.
    """

    rollers: Annotated[int, Field(ge=3, le=200)] | None = None
    roller_diameter: PositiveFloat | None = None
    pitch_diameter: PositiveFloat | None = None
    contact_angle: Annotated[float, Field(ge=0, le=90)] = 0.0  # degrees
    outer_race: PositiveFloat | None = None
    inner_race: PositiveFloat | None = None
    ball: PositiveFloat | None = None
    cage: PositiveFloat | None = None
    shaft_ratio: PositiveFloat = 1.0  # the speed of its shaft, divided by the stated speed
    teeth: Annotated[tuple[Annotated[int, Field(ge=3)], ...], _AsList] = ()  # of each gear on that shaft

    @model_validator(mode="after")
    def _validate_geometry(self) -> Self:
        missing_fields = [name for name in _GEOMETRY_FIELDS if getattr(self, name) is None]
        if 0 < len(missing_fields) < len(_GEOMETRY_FIELDS):
            prefix = "rig." if isinstance(self, Rig) else ""
            options = " and ".join(prefix + name for name in missing_fields)
            raise ValueError(f"The bearing's geometry lacks {options}.")
        self.compute_fault_orders()  # raises for an impossible geometry
        return self

    def compute_fault_orders(self) -> dict[str, float]:
        """Return the known fault frequencies by location, in multiples of the shaft frequency.

        A value from a data sheet takes precedence over the geometry.
        """
        orders = {}
        if self.rollers and self.roller_diameter and self.pitch_diameter:
            orders = fault_orders(self.rollers, self.roller_diameter, self.pitch_diameter, self.contact_angle)
        return orders | {fault: order for fault in FAULT_LOCATIONS if (order := getattr(self, fault))}


class Rig(Bearing):
    """A machine's sampling, speed, sensors, bearings and alarm thresholds. conf/rig/custom.yaml describes each field.

    The inherited fields describe every bearing that `geometry` does not name. A sample rate or speed that a recording
    states takes precedence over `sample_rate` and `rpm`.
    """

    sample_rate: PositiveFloat | None = None  # Hz
    rpm: PositiveFloat | None = None
    speeds: Path | None = None  # a table of file names and their rpm
    speed_tolerance: Annotated[float, Field(gt=0, le=0.1)] = DEFAULT_SPEED_TOLERANCE
    tachometer: int | str | None = None  # a channel of pulses
    pulses_per_turn: PositiveInt = 1
    interval: PositiveFloat | None = None  # seconds between recordings whose names contain no time

    channels: Annotated[tuple[int | str, ...], _AsList, Field(min_length=1)] | None = None
    bearings: Annotated[tuple[str, ...], _AsList, Field(min_length=1)] | None = None
    geometry: dict[str, Bearing] | None = None  # by the bearings' names

    unit: VibrationUnit | None = None
    sensitivity: Annotated[tuple[PositiveFloat, ...], _AsList, Field(min_length=1)] | None = None
    machine_class: MachineClass | None = None
    velocity_alarm: PositiveFloat | None = None  # mm/s
    rms_alarm: PositiveFloat | None = None
    kurtosis_alarm: PositiveFloat | None = None

    @model_validator(mode="after")
    def _validate_sensitivity(self) -> Self:
        if self.sensitivity and not self.unit:
            raise ValueError(
                "rig.sensitivity needs the signal's unit, which is never guessed. Give rig.unit, such as rig.unit=g."
            )
        return self

    @property
    def alarm_thresholds(self) -> dict[str, float]:
        """The alarm threshold of each measure that has one. The velocity always has one.

        By default that is the start of zone C, in `machine_class` or else in the most lenient class.
        """
        zone_threshold = ZONE_BOUNDARIES_MM_S[self.machine_class][1] if self.machine_class else DEFAULT_VELOCITY_LIMIT
        velocity = self.velocity_alarm or zone_threshold
        thresholds = {"velocity": velocity, "rms": self.rms_alarm, "kurtosis": self.kurtosis_alarm}
        return {measure: threshold for measure, threshold in thresholds.items() if threshold}

    @property
    def has_velocity_limit(self) -> bool:
        """Whether the user gave a limit for the velocity, as `machine_class` or as `velocity_alarm`."""
        return bool(self.machine_class or self.velocity_alarm)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def requires_file_unit(self) -> bool:
        """Whether each file must state its unit. It decides if a file is usable, so it is part of the cache key."""
        return self.has_velocity_limit and not self.unit

    @classmethod
    def from_name(cls, name: str) -> Self:
        """Return the built-in rig `name`: "ims", "femto", "cwru" or "demo"."""
        return cls.from_options({"file": CONFIG_DIRECTORY / "rig" / f"{name}.yaml"})

    @classmethod
    def from_options(cls, options: Mapping[str, Any], *directories: Path | None) -> Self:
        """Build a rig from `options`, in which None means "not given".

        The rig.yaml of each of `directories`, in their order, fills in what is not given, and then the option `file`.

        Raises:
            InputError: A file is not a YAML mapping, or an option is unknown or invalid.
        """
        merged = _drop_unset(options)
        for directory in directories:
            if directory and (directory / RIG_FILE_NAME).is_file():
                merged = _read_yaml(directory / RIG_FILE_NAME) | merged
        if "file" in merged:
            file_options = _read_yaml(Path(str(merged.pop("file"))).expanduser())
            merged = file_options | merged
        return cls(**merged)

    def select_channels(self, names: tuple[str, ...]) -> list[int]:
        """Return the sorted numbers, from 1, of the channels to diagnose, among a recording's channel `names`.

        Raises:
            InputError: `channels` names an unknown channel, or only the tachometer.
        """
        numbers = {_find_channel_number(channel, names) for channel in self.channels or range(1, len(names) + 1)}
        selected_numbers = sorted(numbers - {self.find_tachometer_number(names)})
        if not selected_numbers:
            raise InputError("There is no vibration channel other than rig.tachometer.")
        return selected_numbers

    def find_tachometer_number(self, names: tuple[str, ...]) -> int | None:
        """Return the number, from 1, of the tachometer among the channel `names`, or None if the rig has none."""
        return None if self.tachometer is None else _find_channel_number(self.tachometer, names)

    def get_bearing_names(self, channels: tuple[str, ...], non_vibration_numbers: Collection[int] = ()) -> list[str]:
        """Return the name of the bearing at each of `channels`. With several channels per bearing, they are adjacent.

        The tachometer keeps its own name. So do the channels of `non_vibration_numbers`, counted from 1, unless
        `bearings` has a name for them too.

        Raises:
            InputError: The channel count is larger than the bearing count, but not a multiple of it.
        """
        tachometer_number = self.find_tachometer_number(channels)
        numbers = [number for number in range(1, len(channels) + 1) if number != tachometer_number]
        if len(self.bearings or ()) < len(numbers):
            numbers = [number for number in numbers if number not in non_vibration_numbers]
        names = self._assign_bearing_names(tuple(channels[number - 1] for number in numbers))
        name_by_number = dict(zip(numbers, names, strict=True))
        return [name_by_number.get(number, name) for number, name in enumerate(channels, 1)]

    def get_channel_bearings(
        self, channels: tuple[str, ...], non_vibration_numbers: Collection[int] = ()
    ) -> list[Bearing]:
        """Return the `Bearing` at each of `channels`. The arguments are those of `get_bearing_names`.

        Raises:
            InputError: `geometry` names an unknown bearing.
        """
        names = self.get_bearing_names(channels, non_vibration_numbers)
        bearing_by_name = self.geometry or {}
        if unknown_names := [name for name in bearing_by_name if name not in (self.bearings or names)]:
            raise InputError(
                f'rig.geometry names "{unknown_names[0]}". The bearings: {", ".join(dict.fromkeys(names))}.'
            )
        return [bearing_by_name.get(name, self) for name in names]

    def get_sensitivities(self, channels: tuple[str, ...]) -> tuple[float, ...]:
        """Return the stored value that equals one `unit`, for each of `channels`.

        Raises:
            InputError: `sensitivity` has neither one value nor one per channel.
        """
        values = self.sensitivity or (1.0,)
        if len(values) not in (1, len(channels)):
            raise InputError(
                f"rig.sensitivity has {len(values)} values for {len(channels)} channels. Give one, or one per channel.",
            )
        return values * (len(channels) // len(values))

    def _assign_bearing_names(self, channels: tuple[str, ...]) -> list[str]:
        if not self.bearings or set(channels) <= set(self.bearings):
            return list(channels)
        if len(channels) <= len(self.bearings):
            return list(self.bearings[: len(channels)])
        channels_per_bearing, remainder = divmod(len(channels), len(self.bearings))
        if remainder:
            raise InputError(
                f"The recordings have {len(channels)} channels, which {len(self.bearings)} bearings cannot "
                "share evenly. Name the bearing under each channel with rig.bearings=[a,a,b,...]"
            )
        return [name for name in self.bearings for _ in range(channels_per_bearing)]


def _find_channel_number(channel: int | str, names: tuple[str, ...]) -> int:
    number_by_key: dict[int | str, int] = {name.casefold(): number for number, name in enumerate(names, 1)}
    number_by_key |= {number: number for number in range(1, len(names) + 1)}
    key = channel.casefold() if isinstance(channel, str) else channel
    if key not in number_by_key:
        description = ", ".join(f"{number} ({name})" for number, name in enumerate(names, 1))
        raise InputError(f"There is no channel {channel}. The channels: {description}.")
    return number_by_key[key]


def _drop_unset(options: Mapping[str, Any]) -> dict[str, Any]:
    return {str(name): value for name, value in options.items() if value is not None}


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        file_options = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError:
        file_options = None
    if not isinstance(file_options, dict):
        raise InputError(f'{path} should describe a rig in lines such as "sample_rate: 25600".')
    file_options.pop("defaults", None)  # the built-in files are also Hydra configs
    if file_options.get("speeds"):
        file_options["speeds"] = path.parent / Path(str(file_options["speeds"])).expanduser()
    return _drop_unset(file_options)
