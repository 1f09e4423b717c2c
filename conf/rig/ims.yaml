# Four Rexnord ZA-2115 bearings on one shaft, at the University of Cincinnati.
defaults: [custom, _self_]

sample_rate: 20480  # the data set's readme says 20,000, but only this puts the mains line at 60 Hz
rpm: 2000
rollers: 16
roller_diameter: 0.331
pitch_diameter: 2.815
contact_angle: 15.17
bearings: [bearing 1, bearing 2, bearing 3, bearing 4]  # test 1 has two channels on each
