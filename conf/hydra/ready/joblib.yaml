# @package hydra.launcher
# Applied with hydra/launcher=joblib: one job for each core of this machine.
n_jobs: -1
batch_size: 1  # otherwise the skipped jobs of a rerun make joblib batch the remaining ones
