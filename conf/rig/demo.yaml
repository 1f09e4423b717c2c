# The simulated machine behind input=demo_bearing: two bearings, of which the first wears out.
defaults: [custom, _self_]

sample_rate: 12000
rpm: 1800
interval: 600
rollers: 9
roller_diameter: 7.94
pitch_diameter: 39.04
bearings: [drive end, fan end]
