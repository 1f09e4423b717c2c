# Simulated pumps, built in.
defaults:
  - _life

_target_: rul.sources.simulated_fleet.SimulatedFleet
name: demo
tasks: [life]

units: 60
life: 60  # typical life, in rows
spread: 0.25  # standard deviation of the logarithm of the lives
bend: 3.75  # curvature of the exponential degradation; near 0 it is linear
simulation_seed: 0
