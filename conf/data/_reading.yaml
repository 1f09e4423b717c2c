# How to read a table and its side tables; null means inferred. See docs/reference/tables.md.
unit: null  # the column that names the machine; or file, restart or row, unless a column has that name; if null, each row is a lifetime
time: null  # the column of ages or dates; or row
installed: null  # the column of installation times
age: null  # with dates: the column of a usage counter that gives the unit's age, in time_unit
ended: null  # the column of end-of-life times; empty while in service
count: null  # the column of the number of units that a row stands for
interval_start: null  # the column of the last age at which a unit was known to work; time is the interval's end
tag: null  # in a long export with a row for each unit, time and tag: the column of tags
value: null  # in a long export: the column of values
nevada: null  # calendar or age: what the numbered columns of a Nevada chart are
aggregate: null  # mean, max, min or last: how to merge a unit's rows at one time; last is by file order
merge: false  # as aggregate=mean, but an error if the mean of the signal is ambiguous
serial_dates: null  # whether numbers in the time column are dates: Unix times, YYYYMMDD or a spreadsheet's day numbers
date_order: null  # dmy or mdy
decimal: null  # point or comma
sheet: null  # of a workbook; if null, the one whose header matches
encoding: null  # for text other than UTF-8, UTF-16 with a byte-order mark, or Windows-1252

attributes: null  # a table of static covariates, with a row for each unit
codes: null  # a log of error codes
code: null  # its column of codes
failures: null  # a log in which every entry is a failure
changes: null  # a log in which every entry is a replacement
part: null  # the logs' column of parts, or false to treat each machine as one unit
events: null  # a log of both failures and repairs
event_unit: null  # the logs' unit column, if it differs from the table's
event_time: null  # the logs' time column, likewise
event_kind: null  # the column of event types
event_sheet: null  # the log's sheet in a workbook
failure_events: []  # further event types that are failures
repair_events: []  # further event types that start a new life
ignored_events: []  # further event types to ignore
