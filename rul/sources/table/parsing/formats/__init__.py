"""One module for each file format of tables.

A module opens a file as a `TableReader`. To add a format, add a module here and select it in `files._open_file`.
"""
