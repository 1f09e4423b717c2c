"""Episodes: the intervals between a machine's events, with their outcomes. Each becomes one unit of a `Fleet`."""
