# @package hydra.launcher
# Applied with hydra/launcher=submitit_slurm: one job array.
cpus_per_task: 1
mem_gb: 4
timeout_min: 120
max_num_timeout: 3  # a job that runs out of time is queued again, and resumes from its checkpoint
