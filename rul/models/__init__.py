"""The models: one LightningModule per file. Their base classes are in `base`."""

from rul.models.auto import Auto
from rul.models.base.model import Model
from rul.models.bigru_ivbi import BiGRUIVBI
from rul.models.cnn import CNN
from rul.models.drift import Drift
from rul.models.hinn import HINN
from rul.models.history_rnn import HistoryRNN
from rul.models.life_distribution import LifeDistribution
from rul.models.lstm import LSTM
from rul.models.persistence import Persistence
from rul.models.svm import SVM
from rul.models.trees import Trees
from rul.models.wear import Wear
from rul.models.weibull import Weibull

__all__ = [
    "CNN",
    "HINN",
    "LSTM",
    "SVM",
    "Auto",
    "BiGRUIVBI",
    "Drift",
    "HistoryRNN",
    "LifeDistribution",
    "Model",
    "Persistence",
    "Trees",
    "Wear",
    "Weibull",
]
