# Preprocessing and splits of a health index. Lengths and positions are in snapshots.
index: health_index  # or rms
lookback: 32  # input length
horizon: 12  # forecast length
coarsest: 8  # augmentation: also train on every 2nd, 4th, ... snapshot, up to this stride
added_wear: 0.75  # augmentation: fraction of examples with synthetic degradation, divided by the failure count

split: auto  # bearings (by machine), rolling, or alternate (the paper's); auto is bearings for several machines
start: null  # first snapshot scored; if null, 60% of the way through a single machine
stop: null  # last snapshot scored
refit: null  # snapshots between the fits of a rolling split; if null, a quarter of the scored range
failure_level: null  # failure threshold of the index; if null, estimated from failed bearings
