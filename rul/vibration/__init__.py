"""Analysis of one vibration signal: deconvolution, condition indices and bearing diagnosis, without torch."""

from rul.vibration.deconvolution.cyclostationary import Deconvolution, acycbd, cycbd, oacycbd
from rul.vibration.deconvolution.filter_length import best_filter_length
from rul.vibration.deconvolution.impulsive import mckd, med, momeda
from rul.vibration.diagnosis.pipeline import Diagnosis, diagnose
from rul.vibration.envelope import envelope_spectrum
from rul.vibration.geometry import fault_orders
from rul.vibration.indices import crest_factor, kurtosis, peak_health_index, root_mean_square
from rul.vibration.trend_metrics import monotonicity, prognosability, trendability

__all__ = [
    "Deconvolution",
    "Diagnosis",
    "acycbd",
    "best_filter_length",
    "crest_factor",
    "cycbd",
    "diagnose",
    "envelope_spectrum",
    "fault_orders",
    "kurtosis",
    "mckd",
    "med",
    "momeda",
    "monotonicity",
    "oacycbd",
    "peak_health_index",
    "prognosability",
    "root_mean_square",
    "trendability",
]
