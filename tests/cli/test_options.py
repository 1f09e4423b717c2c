"""An option either takes effect or is rejected."""

import json

import pytest
from pytorch_lightning.callbacks import LambdaCallback

from rul import InputError, api

TRAIN_DEMO = "train data=demo data.units=12 data.life=30 trainer.max_epochs=1"
TRAIN_BEARINGS = "train data=bearings data.path=none"
SHORT_TRAINER = {"max_epochs": 1, "limit_train_batches": 1}
COLUMNS = {"unit": "unit", "time": "cycle", "failed": True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"{TRAIN_DEMO} data._target_=mine.Data", "mine.Data cannot be imported"),
        (f"{TRAIN_DEMO} model._target_=pathlib.Path", "not a subclass of rul.models"),
        (f"{TRAIN_DEMO} +model.width=3", "unexpected keyword argument 'width'"),
        (f"{TRAIN_DEMO} +callbacks.stop.patience=3", "callbacks.stop needs a class"),
        (f"{TRAIN_DEMO} model.bayesian=false model.rho=1", "model.rho does nothing"),
        (f"{TRAIN_DEMO} +paper=1", 'no option "paper"'),
        (f"{TRAIN_DEMO} +data.path=mine.csv", 'no option "data.path"'),
        (f"{TRAIN_DEMO} +data.lookback=8", "data.lookback does nothing"),
        (f"{TRAIN_DEMO} model=history_rnn data.context=false", "data.context does nothing"),
        (f"{TRAIN_DEMO} model=history_rnn data.window=20", "data.window does nothing"),
        (f"{TRAIN_DEMO} model=history_rnn data.pad=false", "data.pad does nothing"),
        (f"{TRAIN_DEMO} model.kl_weight=0 model.rho=1", "model.rho does nothing"),
        (f"{TRAIN_DEMO} data.test=0.5", "data.test does nothing"),
        (f"{TRAIN_DEMO} objective=crps", "objective does nothing"),
        (f"{TRAIN_DEMO} overwrite=perhaps", "overwrite=perhaps is not valid"),
        (f"{TRAIN_DEMO} command=predict", "command cannot be set"),
        (f"{TRAIN_DEMO} hydra.job.chdir=true", "does nothing in a single run"),
        (f"{TRAIN_DEMO} +trainer.plugins=[a]", "trainer.plugins does nothing"),
        (f"{TRAIN_DEMO} +trainer.callbacks=[{{_target_:a.B}}]", "trainer.callbacks takes objects"),
        (f"{TRAIN_DEMO} +trainer.logger=true", "trainer.logger takes objects"),
        (f"{TRAIN_DEMO} +trainer.default_root_dir=a", "default_root_dir does nothing"),
        (f"{TRAIN_DEMO} trainer.strategy=ddp", "does nothing on one device"),
        (f"{TRAIN_BEARINGS} model=hinn data.window=20", "data.window does nothing"),
        (f"{TRAIN_BEARINGS} model=wear data.sensors=[rms]", "data.sensors does nothing"),
        (f"{TRAIN_BEARINGS} model=history_rnn data.horizon=4", "data.horizon does nothing"),
        (
            f"{TRAIN_BEARINGS} experiment=paper_bearing data.start=9 data.stop=99",
            "no file or directory none",
        ),  # not `paper`
        ("train data=[table,bearings]", "one name, not a list"),
        (f"{TRAIN_DEMO} model=[bgru,blstm]", "one name, not a list"),
        ("diagnose input=a rig=[ims,cwru]", "one name, not a list"),
        ("diagnose input=a +filter=3", 'no option "filter"'),
        ("predict run=a input=b +model=bgru", 'no option "model"'),
        ("compare -m input=a +seed=1", 'no option "seed"'),
        ("evaluate run=RUN lead_time=5", "lead_time does nothing without failure_cost"),
        ("evaluate run=RUN data=table data.pca=2", "data.pca does nothing"),
        ("evaluate run=RUN +data.test=0.5", "data.test does nothing"),
        ("evaluate run=RUN +data.nope=1", 'no option "data.nope"'),
        ("predict run=RUN input=a event_kind=b", "event_kind does nothing without a log"),
    ],
)
def test_invalid_or_unused_option_is_rejected(assert_rejected, trained_run, tmp_path, arguments, message):
    assert_rejected(message, *arguments.replace("RUN", str(trained_run)).split(), f"output={tmp_path}/out")
    assert "-m" in arguments.split() or not (tmp_path / "out").exists()


def test_list_of_choices_in_experiment_is_rejected(assert_rejected, tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/two.yaml").write_text("# @package _global_\ndefaults: [{override /data: [demo, table]}]")
    assert_rejected("one name, not a list", "train", "-cd", tmp_path, "experiment=two", f"output={tmp_path}/out")


def test_default_values_and_interpolated_keys_are_accepted(assert_rejected, training_arguments, trained_run):
    accepted_overrides = (
        "data.window=30",
        "+mine=4",
        "model.hidden=${mine}",
        "hydra.job.chdir=false",
        "hydra/launcher=basic",
    )
    assert_rejected(
        "holds a finished run", *training_arguments, *accepted_overrides, "overwrite=no", f"output={trained_run}"
    )


def test_evaluate_accepts_scoring_option_without_new_data(run_rul, trained_run, tmp_path):
    run_rul("evaluate", f"run={trained_run}", "+data.unscored=10", f"output={tmp_path}")
    before, after = (json.loads((run / "metrics.json").read_text()) for run in (trained_run, tmp_path))
    assert before["all"]["count"] - after["all"]["count"] == 10 * before["last"]["count"]


def test_python_interface_rejects_unused_options(trained_run, table_path):
    model = api.load(trained_run)
    for name, call in {
        "context": lambda: api.fit(table_path, **COLUMNS, trainer=SHORT_TRAINER, context=False),
        "split_seed": lambda: api.fit(table_path, **COLUMNS, trainer=SHORT_TRAINER, test=0, split_seed=1),
        "path": lambda: api.fit(table_path, **COLUMNS, trainer=SHORT_TRAINER, path="other.csv"),
        "risk": lambda: model.evaluate(table_path, risk=0.1),
        "window": lambda: model.evaluate(table_path, window=5),
        "horizn": lambda: model.predict(table_path, horizn=None),
    }.items():
        with pytest.raises(InputError, match=name):
            call()


def test_python_trainer_callbacks_are_called(table_path):
    calls = []
    callbacks = [LambdaCallback(on_train_end=lambda *_: calls.append(1))]
    api.fit(table_path, **COLUMNS, members=1, trainer=SHORT_TRAINER | {"callbacks": callbacks})
    assert calls == [1]
