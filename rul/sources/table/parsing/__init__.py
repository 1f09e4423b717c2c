"""Parsing of table files into columns of text, numbers and times, without any notion of lives or failures.

`files.open_table` selects a module of `formats/` and returns a `TableReader`, from which `columns.read_columns` reads.
"""
