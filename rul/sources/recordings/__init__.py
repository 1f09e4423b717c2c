"""Vibration recordings: from a file to a `Recording`.

`reader.read_recording` is the entry point. It parses a file with a module of `formats/` into a `FileContent`, to which
`channel_selection` applies the rig.
"""
