# A discrete-time hazard model of boosted trees, for heavily censored fleets.
_target_: rul.models.Trees
name: trees

trees: 300  # maximum; the count is selected on held-out units
leaves: 24  # maximum for each tree
examples: 150000  # maximum number of training examples, each a landmark time and a period
