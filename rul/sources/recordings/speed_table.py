"""The table of `rig.speeds`, which gives the shaft speed of each recording."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from rul.core.errors import InputError
from rul.core.io.numbers import detect_number_format
from rul.core.io.text import COMPRESSION_BY_SUFFIX
from rul.sources.table.parsing.columns import read_columns
from rul.sources.table.parsing.files import open_table

_MAX_RPM = 1e7  # far above any machine, so a larger value is not a speed

_RpmByDirectories = dict[tuple[str, ...], float]


class SpeedTable:
    """A table with the columns `file` and `rpm`. A file name may omit its suffix, and may include directories.

    Args:
        path: The table's file, or None for an empty table.

    Raises:
        InputError: The table cannot be read, or a row lacks its file name or a valid speed.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._rows_by_name = _read_rows(path.expanduser()) if path else {}

    def get_rpm(self, recording: Path) -> float | None:
        """Return the rpm of `recording`, or None. Among rows with its name, the longest match of directories wins."""
        path = Path(recording.name.casefold())
        uncompressed = Path(path.stem) if path.suffix in COMPRESSION_BY_SUFFIX else path
        names = [name for name in (path.name, uncompressed.name, uncompressed.stem) if name in self._rows_by_name]
        if not names:
            return None
        rows = self._rows_by_name[names[0]]
        parents = [parent.name.casefold() for parent in recording.absolute().parents]

        def score_row(directories: tuple[str, ...]) -> tuple[int, int]:
            matches = takewhile(lambda pair: pair[0] == pair[1], zip(reversed(directories), parents, strict=False))
            return len(list(matches)), -len(directories)

        return rows[max(rows, key=score_row)]

    def check_coverage(self, recordings: Sequence[Path]) -> str | None:
        """Return a note if the table lacks some of `recordings`, else None.

        Raises:
            InputError: The table has none of `recordings`.
        """
        missing_names = [path.name for path in recordings if self._path and self.get_rpm(path) is None]
        if len(missing_names) == len(recordings):
            example = next(iter(self._rows_by_name), None)
            contents = "It has no rows" if example is None else f'It has names such as "{example}"'
            others = " or any other recording" if len(missing_names) > 1 else ""
            raise InputError(f"{self._path} has no speed for {missing_names[0]}{others}. {contents}.")
        if not missing_names:
            return None
        return (
            f"{self._path} has no speed for {len(missing_names):,} of the {len(recordings):,} recordings, such as "
            f"{missing_names[0]}. These use the speed in their name or content, or else rig.rpm."
        )


def _read_rows(path: Path) -> dict[str, _RpmByDirectories]:
    reader = open_table(path, ("file", "rpm"), None, None, "rig.")
    file_column = reader.find_column("file")
    rpm_column = reader.find_column("rpm")
    number_format = detect_number_format(read_columns(reader, [rpm_column], [], None).raw[rpm_column])
    if "," in number_format.ambiguous_example and len(number_format.decimal_marks) != 1:
        raise InputError(
            f'{path} gives "{number_format.ambiguous_example}" as an rpm. Write a plain number, such as 1797.5.'
        )
    has_decimal_commas = number_format.decimal_marks == {","}
    table = read_columns(reader, [file_column, rpm_column], [rpm_column], "," if has_decimal_commas else ".")
    labels, codes = table.encode_labels(file_column)
    rows_by_name: dict[str, _RpmByDirectories] = {}
    for row_index, (code, rpm) in enumerate(zip(codes, table.numbers[rpm_column].values, strict=True)):
        label = labels[code]
        if label and 0 <= rpm <= _MAX_RPM:
            *directories, name = re.split(r"[/\\]", label.casefold())
            rows_by_name.setdefault(name, {})[tuple(directories)] = float(rpm)
        elif re.search(r"[\d.]", label) or rpm >= 0:  # otherwise an empty row, or a row of units
            invalid_column = rpm_column if label else file_column
            raise table.build_error(invalid_column, row_index, ". Each row needs a file name and a speed.")
    return rows_by_name
