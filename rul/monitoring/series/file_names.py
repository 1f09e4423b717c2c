"""The files under a directory, and what their names state."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rul.core.io.manifest import METADATA_DIRECTORY
from rul.core.io.text import COMPRESSION_BY_SUFFIX
from rul.monitoring.series.file_dates import MONTH_NAME
from rul.sources.recordings.reader import RPM_PATTERN, get_recording_suffix
from rul.sources.rig import RIG_FILE_NAME
from rul.sources.table.parsing.names import split_words

TEXT_KINDS = ("", ".csv", ".tsv", ".txt", ".dat", ".asc")  # formats that notes and logs share with recordings
_DOCUMENT_SUFFIXES = (
    *(".md", ".rst", ".rtf", ".pdf", ".doc", ".docx", ".odt", ".ppt", ".pptx", ".htm", ".html", ".log"),
    *(".png", ".jpg", ".jpeg", ".gif", ".bmp", ".svg", ".tif", ".tiff", ".heic", ".mp4", ".mov"),
    *(".yaml", ".yml", ".toml", ".ini", ".cfg", ".py", ".pyc", ".ipynb", ".m", ".sh", ".bat", ".sqlite"),
    *(".tdms_index", ".md5", ".sha256"),
)
_SYSTEM_NAME = re.compile(r"[.~].*|\$RECYCLE\.BIN|@eaDir|__MACOSX|lost\+found|System Volume Information|Thumbs\.db")
_RESULT_NAMES = ("health.csv", "machines.csv", "summary.json")  # of `rul monitor`
_SUFFIX = re.compile(r"\.[a-z]\w*~?$")
_COPY_MARKER = re.compile(r"^copy of |([-_ ]+copy)?( ?\(\d+\))?$")
_AUXILIARY_WORDS = {"readme", "license", "notes", "speeds", "temp", "temperature"}
_CALENDAR_WORD = re.compile(rf"year|month|week|day|[wq]|(19|20)\d\d(\d\d){{0,2}}|\d\d?|{MONTH_NAME.pattern}")


@dataclass(frozen=True)
class InputFile:
    path: Path
    name: str  # the POSIX path relative to the input directory

    @cached_property
    def kind(self) -> str | None:
        """The suffix of a supported format, or None."""
        return get_recording_suffix(self.path)

    @cached_property
    def directories(self) -> tuple[str, ...]:
        return tuple(self.name.split("/")[:-1])

    @cached_property
    def stem(self) -> str:
        """The file name in lower case, without its suffixes and its speed."""
        stem = _SUFFIX.sub("", self.path.name.casefold())
        if get_recording_suffix(Path(stem)):  # as in a.csv.gz or a.wav.bak
            stem = _SUFFIX.sub("", stem)
        return RPM_PATTERN.sub("", stem).strip("_- ")

    @cached_property
    def original_stem(self) -> str:
        """The stem without a file manager's marker of a copy, such as " (1)"."""
        return _COPY_MARKER.sub("", self.stem)

    @cached_property
    def is_ignored(self) -> bool:
        """Whether it is hidden, the operating system's, or a result of `rul monitor`."""
        return is_hidden(self.path) or self.path.name in _RESULT_NAMES

    @cached_property
    def is_document(self) -> bool:
        """Whether its format never holds a recording, as that of an image or a script."""
        return self.path.suffix.lower() in _DOCUMENT_SUFFIXES

    @cached_property
    def is_plain_text(self) -> bool:
        """Whether its format is one that notes and logs have too."""
        return self.kind in TEXT_KINDS and self.path.suffix.lower() not in (*COMPRESSION_BY_SUFFIX, ".7z")

    @cached_property
    def is_auxiliary(self) -> bool:
        """Whether the name announces notes or another quantity, as FEMTO's temp_00001.csv does."""
        return bool(_AUXILIARY_WORDS.intersection(split_words(self.stem)[:1]))


def iter_files(directory: Path, parents: tuple[Path, ...] = ()) -> Iterator[InputFile]:
    """Yield the files under `directory`, except rig.yaml and rul's results.

    A hidden or unreadable subdirectory is yielded as one file. `parents` are the directories above, in the recursion.
    """
    root = parents[0] if parents else directory
    for path in sorted(directory.iterdir()):
        file = InputFile(path, path.relative_to(root).as_posix())
        try:
            if not path.is_dir() or is_hidden(path):
                yield from [file] * (path.name != RIG_FILE_NAME)
            elif not is_output_directory(path) and not any(map(path.samefile, (*parents, directory))):
                yield from iter_files(path, (*parents, directory))
        except PermissionError:
            yield file


def is_hidden(path: Path) -> bool:
    return bool(_SYSTEM_NAME.fullmatch(path.name))


def is_output_directory(directory: Path) -> bool:
    """Return True if `directory` holds results of rul, and no numbered recordings beside them."""
    recordings = (
        path for path in directory.glob("*[0-9]*") if path.is_file() and get_recording_suffix(path) is not None
    )
    return any(directory.glob(METADATA_DIRECTORY)) and not any(recordings)


def is_calendar_name(name: str) -> bool:
    """Return True if a directory is named after a period, such as 2024, 2024-03, 03 or March."""
    name_words = split_words(name)
    is_letter_and_number = len(name_words) == 2 and name_words[0] in ("w", "q")  # as a machine may be named
    return bool(name_words) and all(map(_CALENDAR_WORD.fullmatch, name_words)) and not is_letter_and_number
