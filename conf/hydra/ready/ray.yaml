# @package hydra.launcher
# Applied with hydra/launcher=ray: jobs go to a cluster that is running already.
ray:
  init:
    address: ${oc.env:RAY_ADDRESS,auto}
    object_store_memory: null  # the launcher would set it, which Ray refuses for a running cluster
    logging_level: ERROR
  remote:
    num_cpus: 1
    num_gpus: 0
