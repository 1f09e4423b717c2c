defaults:
  - _turbofan

name: fd003
subset: FD003
