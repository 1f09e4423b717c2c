"""The fixed-point text layout of the IMS bearing data set, parsed several times faster than by a general parser."""

import numpy as np

from rul.sources.recordings.recording import FileContent, build_vibration_channels

_BYTES_PER_VALUE = 6  # "d.ddd" and the following tab or line break, without a sign
_DIGIT_OFFSETS = (0, 2, 3, 4)  # from the first digit
_SEPARATOR_OFFSET = 5


def parse_ims_layout(content: bytes) -> FileContent | None:
    """Return the channels in `content`, or None unless it consists of tab-separated values of the form [-]d.ddd."""
    column_count = content.count(b"\t", 0, content.find(b"\n")) + 1
    characters = np.frombuffer(content, np.uint8)
    indices = np.flatnonzero(characters == ord("."))
    if not indices.size or indices.size % column_count:
        return None
    row_count = indices.size // column_count
    line_end = b"\r\n" if content.endswith(b"\r\n") else b"\n"

    # Arrays are updated in place, because allocation would cost more than parsing.
    indices -= 2  # the sign
    is_negative = characters.take(indices, mode="clip") == ord("-")
    expected_length = _BYTES_PER_VALUE * indices.size + np.count_nonzero(is_negative) + (len(line_end) - 1) * row_count
    if len(content) != expected_length:
        return None
    indices += 1  # the first digit
    thousandths = np.zeros(indices.size, np.int16)
    for offset in _DIGIT_OFFSETS:
        digits = characters[offset:].take(indices, mode="clip") - np.uint8(ord("0"))
        if digits.max() > 9:
            return None
        thousandths *= 10
        thousandths += digits
    expected_separators = (b"\t" * (column_count - 1) + line_end[:1]) * row_count
    if characters[_SEPARATOR_OFFSET:].take(indices, mode="clip").tobytes() != expected_separators:
        return None
    del indices
    thousandths *= 1 - 2 * is_negative.view(np.int8)
    samples = np.divide(thousandths.reshape(row_count, column_count).T, 1000, order="C")
    names = [f"channel {number}" for number in range(1, column_count + 1)]
    return FileContent(build_vibration_channels(samples, names))
