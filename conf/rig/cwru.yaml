# The drive-end bearing (SKF 6205) and the fan-end one (6203) at Case Western Reserve University.
defaults: [custom, _self_]

sample_rate: 12000  # the known rate and speed of a published file take precedence
rpm: 1797
outer_race: 3.585
inner_race: 5.415
ball: 4.714
cage: 0.398
bearings: [drive end, fan end]
geometry:
  fan end: {outer_race: 3.053, inner_race: 4.947, ball: 3.987, cage: 0.382}
