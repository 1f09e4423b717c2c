import pytest
import yaml
from hydra.core.config_store import ConfigStore
from hypothesis import given
from hypothesis import strategies as st

from rul.cli.arguments import parse_overrides


def parse_argument(argument, *flags):
    return parse_overrides([argument], is_sweep="-m" in flags)[-1]


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("input=données (1).csv", "données (1).csv"),
        ("input=pumps, north.csv", "pumps, north.csv"),
        ("input=~/it's here\\", "~/it's here\\"),
        ("output=runs/a,b", "runs/a,b"),
        ("run=1.10", "1.10"),
        ("data.time=Time (h)", "Time (h)"),
        ("data.unit=007", "007"),
        ("data.unit='a,b'", "a,b"),
        ("data.sensors=[température, Flow (l/s),1_2]", ["température", "Flow (l/s)", "1_2"]),
        ("model.scales=[1, 0.1]", [1, 0.1]),
        ("+trainer.max_steps=3", 3),
        ("data.cap=null", None),
        ("logger=[tensorboard,csv]", ["tensorboard", "csv"]),
        ("model.encoder={_target_:my_code.Net,width:16}", {"_target_": "my_code.Net", "width": 16}),
        ("model.encoder={_target_: my_code.Net, width: 16}", {"_target_": "my_code.Net", "width": 16}),
    ],
)
def test_value_is_parsed_as_typed(argument, value):
    assert parse_argument(argument).value() == value


@given(st.text("aé 1.()'\\/_=:&#", max_size=8))
def test_any_file_name_is_preserved(middle):
    assert parse_argument(f"input=x{middle}.csv").value() == f"x{middle}.csv"


def test_commas_sweep_unless_they_name_existing_file(tmp_path):
    assert parse_argument("input=é.csv,b (2).csv", "-m").value().list[1].text == "b (2).csv"
    assert list(parse_argument("seed=range(0, 3)", "-m").sweep_iterator()) == [0, 1, 2]
    assert list(parse_argument("model.means=[0,0],[0,1]", "-m").sweep_iterator()) == [[0, 0], [0, 1]]
    (tmp_path / "a,b.csv").touch()
    assert parse_argument(f"input={tmp_path}/a,b.csv", "-m").value() == f"{tmp_path}/a,b.csv"


@pytest.mark.parametrize("prefix", ["", "+", "++"])
def test_target_override_accepts_any_prefix(prefix):
    def parse_lines(*arguments):
        return [override.input_line for override in parse_overrides(list(arguments), is_sweep=False)]

    assert parse_lines(f"{prefix}model._target_=a.B") == ["++model._target_=a.B"]
    assert parse_lines("seed=1", f"{prefix}data._target_=a.B") == ["data=custom", "seed=1", "++data._target_=a.B"]
    assert parse_lines("data=demo", f"{prefix}data._target_=a.B") == ["data=demo", "++data._target_=a.B"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fd001"], '"fd001" is not key=value'),
        (["=3"], "is not key=value"),
        (["--seed=1"], "--seed=1"),
        (["--cfg"], "expected one argument"),
        (["-cd", "nowhere"], "no such directory"),
        (["seed=0,1"], "add -m"),
        (["seed=range(3)"], "add -m"),
        (["model.hiden=3"], 'Did you mean "hidden"'),
        (["model=nope"], "Choose from: auto, bbilstm"),
        (["-m", "model=bgru,nope"], "Choose from: auto, bbilstm"),
        (["+seed=1"], "seed"),
        (["+model=bgru"], "model"),
        (["~data.nope"], "nope"),
        (["~seed"], "needs seed="),
        (["~model.name"], "not removed"),
        (["-cn", "nope"], 'no config "nope"'),
        (["--resolve"], "go with --cfg"),
        (["hydra/launcher=basic", "hydra.sweep.dir=a"], "hydra.sweep.dir=a does nothing in a single run"),
        (["model=null"], "must be a name"),
        (["seed=${nope}"], "nope"),
        (["hydra/launcher=nope"], "basic"),
    ],
)
def test_invalid_argument_gives_one_line(run_rul, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as exit_info:
        run_rul("train", "data=demo", *arguments)
    assert message in exit_info.value.code
    assert "\n" not in exit_info.value.code


def test_missing_extra_names_install_command(run_rul, monkeypatch):
    with pytest.raises(SystemExit):
        run_rul("compare")  # Hydra has now found its plugins
    monkeypatch.delitem(ConfigStore.instance().repo["hydra"]["launcher"], "ray.yaml", raising=False)
    with pytest.raises(SystemExit, match=r'pip install "\.\[ray\]"'):
        run_rul("train", "-m", "hydra/launcher=ray")


def test_flags_mix_with_overrides_and_config_dir_is_searched(run_rul, tmp_path, capsys):
    (tmp_path / "my conf" / "experiment").mkdir(parents=True)
    (tmp_path / "my conf" / "experiment" / "mine.yaml").write_text("# @package _global_\nseed: 7")
    run_rul("train", "data=demo", "-cd", tmp_path / "my conf", "experiment=mine", "--cfg", "job", "data.window=9")
    config = yaml.safe_load(capsys.readouterr().out)
    assert (config["seed"], config["data"]["window"]) == (7, 9)


def test_help_lists_options_of_chosen_model(run_rul, capsys):
    run_rul("train", "model=history_rnn", "--help")
    text = capsys.readouterr().out
    assert "model.members=5" in text
    assert "model.rho" not in text
    assert "fd001" in text and "_turbofan" not in text
