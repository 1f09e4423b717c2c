defaults:
  - _turbofan

name: fd001
subset: FD001  # or a list, such as [FD001,FD003], to pool
shown: [21, 35, 51, 100]  # as in the paper
