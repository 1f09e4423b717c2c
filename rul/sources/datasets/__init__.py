"""Public data sets, their download, and the simulators behind demo inputs and pretrained weights."""
