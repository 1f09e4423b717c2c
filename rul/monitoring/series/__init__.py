"""The files that form one machine's series of snapshots: their order, their dates and their data-quality issues."""
