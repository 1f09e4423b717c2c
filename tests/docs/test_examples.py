"""The manual's examples run as written, with shorter training."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from rul import load
from rul.monitoring.datasets import Ims
from rul.monitoring.fleet import build_bearing_dataset
from rul.sources.cmapss import Cmapss
from rul.sources.simulated_fleet import SimulatedFleet
from rul.sources.simulated_linings import lining_table

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
GUIDES = ROOT / "docs" / "guides"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def find_code_blocks(page, language="sh|python"):
    return re.findall(rf"```({language})\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def parse_commands(code):
    """Return the arguments of each line of `code` that runs rul."""
    lines = (re.sub(r"^python (train|evaluate)\.py", r"rul \1", line) for line in code.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("rul ")]


def run_guide(run_rul, name, get_extra_arguments, substitution=("", "")):
    """Run a guide's code blocks in order, and return the namespace of its Python examples."""
    namespace = {}
    for language, code in find_code_blocks(GUIDES / name):
        if language == "python":
            exec(code.replace(*substitution), namespace)
        for arguments in parse_commands(code):
            run_rul(*arguments, *get_extra_arguments(arguments))
    return namespace


def test_fleet_guide_gives_same_life_from_command_api_and_onnx(run_rul):
    def get_extra_arguments(arguments):
        if arguments[0] != "train":
            return []
        tree_options = [] if "model=history_rnn" in arguments else ["model.examples=3000"]
        return ["trainer.max_epochs=1", "trainer.limit_train_batches=10", *tree_options]

    short_training = "seed=0, examples=3000, trainer={'max_epochs': 1, 'limit_train_batches': 10})"
    namespace = run_guide(run_rul, "fleet.md", get_extra_arguments, ("seed=0)", short_training))
    command_lives = load("runs/pumps").predict("in_service.csv").set_index("unit").rul
    network_lives = load("runs/network").predict("in_service.csv").set_index("unit").rul
    api_lives = namespace["ranking"].set_index("unit").rul
    np.testing.assert_allclose(api_lives[command_lives.index], command_lives, rtol=1e-3)
    assert namespace["life"][-1] == pytest.approx(network_lives["P1"], rel=1e-3)


def test_field_guide_recommends_its_models(run_rul):
    run_guide(
        run_rul,
        "field.md",
        lambda arguments: ["model.examples=5000" if arguments[0] == "train" else "curves=2"],
        ("field_table()", "field_table(700, days=60, failing=0.2)"),
    )
    verdicts = [json.loads(path.read_text())["verdict"] for path in Path("runs").rglob("metrics.json")]
    assert verdicts == ["use", "use"]


def test_life_data_guide_recovers_simulated_parameters(run_rul):
    namespace = run_guide(run_rul, "life-data.md", lambda arguments: ["logger=none"] * (arguments[0] == "train"))
    verdicts = [load(f"runs/{name}").verdict.name for name in ("fans", "capacitors", "seals")]
    assert verdicts == ["life_distribution", "life_distribution", "life_bound"]
    fit = namespace["families"].iloc[0]
    assert fit.celsius_activation_energy_lower < 0.7 < fit.celsius_activation_energy_upper
    run_rul("compare", "input=runs", "output=table")
    assert "life_data.all.b10_lower_mean" in Path("table/comparison.csv").read_text()


def test_threshold_guide_forecasts_beat_persistence(run_rul):
    short_training = ["trainer.max_epochs=1", "trainer.limit_train_batches=20"]
    namespace = run_guide(run_rul, "threshold.md", lambda arguments: short_training * ("model=hinn" in arguments))
    assert load("runs/pads").verdict.name == "use"
    histories = dict(list(lining_table(6, seed=1).groupby("pad")))
    for forecast in (namespace["forecast"], load("runs/forecast").predict("in_service.csv")):
        forecast = forecast.dropna(subset="forecast")
        truth = [np.interp(row.time, histories[row.unit].day, histories[row.unit].mm) for row in forecast.itertuples()]
        assert forecast.unit.nunique() >= 5
        assert (forecast.forecast - truth).abs().mean() < 0.5 * (forecast.current - truth).abs().mean()
        assert ((forecast.lower <= truth) & (truth <= forecast.upper)).mean() > 0.85


@pytest.mark.filterwarnings("ignore")
def test_lightning_guide_runs_on_simulated_data(simulate_health_table, monkeypatch):
    bearings = build_bearing_dataset("simulated", {"rig": simulate_health_table(0, 650)}, False, 1)
    monkeypatch.setattr(Cmapss, "load", lambda _: SimulatedFleet(units=6, life=40).load())
    monkeypatch.setattr(Ims, "load", lambda _: bearings)
    (_, trainer_example), (_, module_example) = find_code_blocks(GUIDES / "lightning.md")
    namespace = {}
    exec(trainer_example, namespace)
    [metrics] = namespace["trainer"].test(namespace["model"], namespace["data"])
    assert {"last/rmse", "all/rmse", "last/coverage"} <= metrics.keys()
    prediction = load("runs/mine").model.predict(namespace["data"].dataset.test)
    assert prediction.point.tolist() == namespace["rows"].rul.tolist()
    exec(module_example, namespace)


def test_extending_guide_trains_and_evaluates_user_classes(run_rul, monkeypatch):
    page = GUIDES / "extending.md"
    Path("my_code.py").write_text("\n".join(code for _, code in find_code_blocks(page, "python")))
    monkeypatch.setattr(sys, "path", [*sys.path])
    for command, *overrides in parse_commands(page.read_text(encoding="utf-8")):
        if command == "train":
            run_rul(command, *overrides, "trainer.limit_train_batches=3", "model.members=1")
        else:
            run_rul(command, *overrides, f"output=evaluations/{Path(overrides[0]).name}")
    for run in ("net", "robust", "plant"):
        with pytest.raises(SystemExit, match="add allow=my_code"):
            run_rul("evaluate", f"run=runs/{run}")
        training_metrics = json.loads(Path("runs", run, "metrics.json").read_text())
        assert json.loads(Path("evaluations", run, "metrics.json").read_text()) == training_metrics
    assert "flow" not in load("runs/plant").model.columns  # opens without allow: only its source is user code
    assert isinstance(load("runs/net", "my_code").model.members[0].network.encoder, sys.modules["my_code"].Net)
    run_rul("compare", "input=runs", "output=table")
    assert "Robust" in Path("table/comparison.csv").read_text()


def iter_documented_commands():
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        for arguments in parse_commands("".join(code for _, code in find_code_blocks(page, "sh"))):
            marks = [pytest.mark.extra("hydra_plugins.hydra_optuna_sweeper")] * ("experiment=search" in arguments)
            yield pytest.param(arguments[0], arguments[1:], marks=marks, id=" ".join(arguments))


@pytest.mark.parametrize(("command", "overrides"), list(iter_documented_commands()))
def test_documented_command_composes_its_config(run_rul, command, overrides, capsys):
    if "-m" in overrides:  # keep the first value of each swept option
        overrides = [re.sub(r"=([^\[(]*?),.*|=\w+\((.*?)[,)].*", r"=\1\2", item) for item in overrides if item != "-m"]
    run_rul(command, *overrides, "--cfg", "job")
    assert f"command: {command}" in capsys.readouterr().out
