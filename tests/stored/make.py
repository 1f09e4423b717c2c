"""Store tiny trained models in the current format: python tests/stored/make.py NAME ...

Each is trained on simulated data, and is stored with its predictions for the simulated table in this directory.
"""

import runpy
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from rul.cli.main import main
from rul.predictors.serialization.model_file import FORMAT_VERSION, MODEL_FILE_NAME, load_model

DIRECTORY = Path(__file__).parent
FLEET = "data=demo data.units=30 data.life=60"
NETWORK = f"{FLEET} model.hidden=4 model.members=2 trainer.max_epochs=6"
TREES = "model.trees=20 model.leaves=4"
BEARINGS = "data=demo_bearing data.machines=3 trainer.max_epochs=1"
FORECAST = f"{BEARINGS} data.lookback=8 data.horizon=4"
SIGNAL = f"data=table data.path={DIRECTORY / 'linings.csv'} data.unit=pad data.time=day data.signal=mm data.limit=4"
LIFETIMES = (
    f"data=table data.path={DIRECTORY / 'capacitors.csv'} data.unit=capacitor data.time=hours data.failed=failed"
)
OVERRIDES_BY_NAME = {  # any other model gets NETWORK
    "auto": f"{NETWORK} {TREES}",
    "cnn": f"{FORECAST} model.hidden=4",
    "drift": SIGNAL,
    "hinn": f"{FORECAST} model.hidden=4",
    "life_distribution": f"{LIFETIMES} data.stress={{celsius:arrhenius}} data.use={{celsius:40}}",
    "lstm": f"{FORECAST} model.hidden=4",
    "persistence": FORECAST,
    "signal_auto": f"{SIGNAL} data.test=0.4",
    "signal_hinn": f"{SIGNAL} model.hidden=4 trainer.max_epochs=1",
    "svm": f"{FORECAST} model.examples=20",
    "transformer": NETWORK.replace("hidden=4", "hidden=8"),  # with 4, its output is constant
    "trees": f"{FLEET} {TREES}",
    "wear": BEARINGS,
    "weibull": FLEET,
}


def store_model(name):
    """Train the model `name`, and write its model.pt and expected.csv. An existing directory is never replaced."""
    model_directory = DIRECTORY / f"format{FORMAT_VERSION}" / name
    overrides = OVERRIDES_BY_NAME.get(name, NETWORK).split()
    with TemporaryDirectory() as run:
        with patch("sys.argv", ["rul", "train", f"model={name.removeprefix('signal_')}", *overrides, f"output={run}"]):
            main()
        model_directory.mkdir(parents=True)
        shutil.copy(Path(run) / MODEL_FILE_NAME, model_directory)
    predict_stored_table = runpy.run_path(str(DIRECTORY / "test_stored.py"))["predict_stored_table"]
    predictions = predict_stored_table(load_model(model_directory))
    predictions.to_csv(model_directory / "expected.csv", index=False, float_format="%.7g")


if __name__ == "__main__":
    for model_name in sys.argv[1:]:
        store_model(model_name)
