csv:
  _target_: pytorch_lightning.loggers.CSVLogger
  name: csv_logs
  version: ""
