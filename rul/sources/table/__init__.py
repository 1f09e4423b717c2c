"""Read a user's tables of readings, static covariates and events into a `Fleet`.

Training (`Table`) and prediction (`read_inference_table`) share the first four steps:

1. `parsing` opens the files and parses their numbers and times.
2. `sorted_rows` sorts the rows by machine and time, and merges repeated rows.
3. `events` reads failures, repairs and installations from logs and columns.
4. `episodes` splits each machine's history at those events. Each episode is one unit of the fleet.
5. In training, `covariates` selects the columns to use, and the result is stored as a `TableSchema`.
   `life_data` adds counts, entry ages and censoring intervals.
   In prediction, `inference` reads the schema's columns for each machine's current episode.
"""

from rul.sources.table.inference.reader import read_inference_table
from rul.sources.table.options import PATH_OPTIONS, ReaderOptions, TableSchema
from rul.sources.table.parsing.time_option import parse_time
from rul.sources.table.training import Table

__all__ = ["PATH_OPTIONS", "ReaderOptions", "Table", "TableSchema", "parse_time", "read_inference_table"]
