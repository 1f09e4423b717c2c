"""Types, survival statistics and file primitives that every other package shares."""
