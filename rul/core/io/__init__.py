"""File primitives: decoding and parsing of delimited text, atomic writes, and managed output directories."""
