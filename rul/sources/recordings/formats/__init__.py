"""One module for each file format of vibration recordings.

A module converts a file to a `FileContent`, usually with `file_content.build_file_content`. To add a format, add a
module here and list its suffixes in `reader._FORMAT_BY_SUFFIX` and its name in `reader.FORMAT_NAMES`.
"""
