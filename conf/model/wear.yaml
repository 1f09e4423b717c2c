# A Weibull regression of a bearing's remaining life on degradation features. It needs three failures.
_target_: rul.models.Wear
name: wear

shrinkage: 0.3  # L2 penalty on the weights; it decreases with the failure count
symptoms: true  # false uses the age alone, as an ablation
prior: 1  # weight of the rul.trend prior, in failures
learning_rate: 0.2  # peak of the schedule
weight_decay: 0.0
