"""Run directories: writing results safely, resuming a training, and reading finished runs."""
