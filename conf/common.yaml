# Options of every command. Each command's file lists this one in its defaults, and sets `command`.
defaults:
  - optional hydra/ready: null  # settings for the chosen launcher; the command line fills this in
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

command: ???
output: ???  # output directory; by default a new one under runs/

hydra:
  output_subdir: null
  job:
    name: ${command}
  run:
    dir: ${output}
  sweep:
    dir: ${output}
    subdir: ${folder_name:${hydra.job.override_dirname}}
