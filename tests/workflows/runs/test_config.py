from omegaconf import OmegaConf

from rul.workflows.runs.config import write_run_config


def test_omegaconf_reads_written_config_unchanged(tmp_path):
    config = {"data": {"unit": "007", "time": "1e3", "signal": "yes", "path": "données.csv"}, "risk": 1e-5, "cap": None}
    write_run_config(config, tmp_path / "run.yaml")
    assert OmegaConf.to_container(OmegaConf.load(tmp_path / "run.yaml")) == config
