# PRONOSTIA, at FEMTO-ST: one bearing, with a horizontal and a vertical sensor.
defaults: [custom, _self_]

sample_rate: 25600
rpm: 1800  # the directories Bearing2_* and Bearing3_* use their known, lower speeds
interval: 10
rollers: 13
roller_diameter: 3.5
pitch_diameter: 25.6
bearings: [bearing]
