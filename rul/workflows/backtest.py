"""What training adds on dated data: the history of failure counts, and a verdict from a rolling-origin backtest."""

from collections.abc import Callable

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.evaluation.backtest import BacktestPlan, UntestableError, run_backtest
from rul.evaluation.backtest_verdict import build_untested_verdict, decide_backtest_verdict
from rul.predictors.life.base import LifePredictor
from rul.predictors.life.fleet_options import compute_backtest_ages
from rul.predictors.life.recent_rate import build_count_history


def add_calendar_results(
    model: LifePredictor, dataset: Dataset, fit_earlier_model: Callable[[str], LifePredictor]
) -> None:
    """Set `count_history` in the metadata of `model` and, unless `data.backtest` is set, `backtest` and `verdict`.

    Args:
        model: A predictor that was just trained and cross-validated.
        dataset: Its data. Nothing is set without dates, or for probabilities that are uncalibrated or only bounds.
        fit_earlier_model: Trains the same model on the records up to a date.
    """
    fleet = dataset.fleet
    if fleet.timestamps is None or not model.is_calibrated or model.follow_up.gives_bounds_only:
        return
    if date := model.data.backtest_date:
        fleet = fleet.censor_at(compute_backtest_ages(fleet, date))
    metadata = model.metadata
    metadata.count_history = build_count_history(model, fleet)
    if model.data.backtest is not None:
        return
    try:
        if any((unit_index.find(fleet) >= 0).any() for unit_index in metadata.ancestor_unit_indices):
            raise UntestableError("the model of init= was trained on some of these units")
        plan = BacktestPlan.from_fleet(model, fleet)
        max_age = plan.find_max_testable_age(model)
        try:
            tested_model = fit_earlier_model(plan.first_origin)
            metadata.backtest = run_backtest(tested_model, plan, max_age)
        except InputError as error:
            raise UntestableError(f"the records up to {plan.first_origin} do not suffice to train it") from error
    except UntestableError as error:
        metadata.verdict = build_untested_verdict(model.verdict, str(error))
    else:
        metadata.verdict = decide_backtest_verdict(
            metadata.backtest, model.verdict, tested_model.verdict, model.time_unit
        )
