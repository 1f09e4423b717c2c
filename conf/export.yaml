defaults:
  - common
  - _self_

command: export
run: ???  # output directory of a training
allow: null  # packages whose classes the model file may import, such as my_code
