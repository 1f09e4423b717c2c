defaults:
  - _turbofan

name: fd004
subset: FD004
