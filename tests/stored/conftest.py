collect_ignore = ["released_runs"]  # its generator imports the modules of an earlier release
