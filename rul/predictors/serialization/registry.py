"""The predictor class for each `kind` in a model file. A class is imported only when a file needs it."""

PREDICTOR_CLASS_PATHS = {
    "bigru_ivbi": "rul.predictors.life.window.WindowPredictor",
    "history_rnn": "rul.predictors.life.history_rnn.HistoryPredictor",
    "weibull": "rul.predictors.life.stacking.WeibullPredictor",
    "life_distribution": "rul.predictors.life.distribution.DistributionPredictor",
    "trees": "rul.predictors.life.stacking.TreesPredictor",
    "auto": "rul.predictors.life.stacking.AutoPredictor",
    "hinn": "rul.predictors.forecast.architectures.HinnForecaster",
    "lstm": "rul.predictors.forecast.architectures.LstmForecaster",
    "cnn": "rul.predictors.forecast.architectures.CnnForecaster",
    "svm": "rul.predictors.forecast.architectures.SvmForecaster",
    "persistence": "rul.predictors.forecast.architectures.PersistenceForecaster",
    "drift": "rul.predictors.forecast.architectures.DriftForecaster",
    "wear": "rul.predictors.bearing.wear.WearPredictor",
}
