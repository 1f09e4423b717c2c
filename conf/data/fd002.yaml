defaults:
  - _turbofan

name: fd002
subset: FD002
