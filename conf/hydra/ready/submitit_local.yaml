# @package hydra.launcher
# Applied with hydra/launcher=submitit_local: the Slurm code path, on this machine.
cpus_per_task: 1
timeout_min: 1440
