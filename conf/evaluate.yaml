defaults:
  - common
  - _self_
  - data: null  # the data that the model was trained with

command: evaluate
run: ???  # output directory of a training
allow: null  # packages whose classes the model file may import, such as my_code

horizon: null  # for the ranking metrics; if null, as in training
failure_cost: null  # cost of a failure; setting it replays a replacement policy
change_cost: 1.0  # cost of a planned replacement
risk: null  # probability of failure that triggers a replacement; if null, the break-even value
lead_time: 0.0  # time from the order to the replacement
