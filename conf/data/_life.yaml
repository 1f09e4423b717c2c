# Preprocessing and splits of a fleet, for the remaining-life models.
sensors: null  # a list of names, or C-MAPSS's numbers; if null, all that vary
scaling: standard  # or minmax
pca: null  # number of principal components, or below 1 a fraction of the variance
denoise: true  # without PCA, keep only the slow features
augment: true
cap: null  # upper bound on labels and scored lives, in the data's time unit

window: 30  # input length, in steps
context: true  # add the unit's age, baseline and running means to a window
pad: true  # also train on rows that lack a full window
batch_size: null  # if null, 128 windows or 16 whole histories

validation: 0.2  # fraction of the units held out from each ensemble member
test: 0.2  # fraction of the units held out for testing, if the data has no test set
split_seed: 0  # selects the test units, independently of `seed`
# With dates, null adds a rolling-origin backtest, and false omits it. A date trains on the data up to it and tests on
# what follows, instead of `test`.
backtest: null
top: 20  # number of top-ranked units in precision_at_top
unscored: 0  # number of initial rows of each unit that the `all` protocol omits
shown: []  # units whose curves the report draws
