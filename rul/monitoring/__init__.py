"""From a directory of recordings to a health table and the status of each bearing. It does not import torch."""
