# A baseline of hinn: support-vector regression, one for each step.
_target_: rul.models.SVM
name: svm

examples: 1000  # number of training windows sampled
penalty: 0.3  # the regularisation parameter C
epsilon: 0.1
gamma: 1.0  # of the RBF kernel, times the number of inputs
