# Your own machine. Set what you know with rig.NAME=..., or in a YAML file with the same names.
file: null  # the path of that YAML file

sample_rate: null  # Hz; a WAV file states its own
rpm: null
speeds: null  # a table with the columns file and rpm, for a speed that varies; an error if it lists no recording
speed_tolerance: null  # the maximum relative error of the stated speed: by default 0.06, at most 0.1
tachometer: null  # a pulse channel, by name or number, which gives the speed at each sample
pulses_per_turn: null  # tachometer pulses per revolution; by default 1
interval: null  # seconds between recordings whose names contain no time

rollers: null  # balls or rollers in one row
roller_diameter: null
pitch_diameter: null  # in the same unit
contact_angle: null  # degrees; by default 0

# Or the data sheet's fault frequencies, in multiples of the shaft frequency.
outer_race: null
inner_race: null
ball: null  # twice the spin frequency
cage: null

shaft_ratio: null  # the speed of the bearing's shaft, divided by the stated speed; by default 1
teeth: null  # of each gear on that shaft
geometry: null  # for bearings that differ: {fan end:{rollers:8,roller_diameter:6.75,pitch_diameter:28.5,shaft_ratio:0.5}}

channels: null  # the channels to read, by name or by number from 1
bearings: null  # the bearing under each channel

unit: null  # g, m/s2, mm/s or in/s; by default the unit that the file states
sensitivity: null  # the stored value that equals one unit, such as 0.1 for 100 mV/g in volts; or one value per channel
machine_class: null  # of ISO 20816: small, medium_rigid, medium_flexible, large_rigid or large_flexible
velocity_alarm: null  # mm/s; by default the start of that class's zone C, or 7.1 without a class
rms_alarm: null  # in the recordings' unit
kurtosis_alarm: null
