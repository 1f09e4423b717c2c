"""With each launcher, a job gives the same result as a single run, and a failed job is reported by name."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from rul.cli.main import THREAD_COUNT_VARIABLES


@pytest.fixture
def assert_sweep_runs(tiny_arguments, single_run, tmp_path):
    def run_sweep(launcher, **environment):
        user_environment = {name: value for name, value in os.environ.items() if name not in THREAD_COUNT_VARIABLES}
        arguments = "train", "-m", *tiny_arguments, "model.hidden=0,4", f"hydra/launcher={launcher}", "output=out"
        command = [sys.executable, "-m", "rul", *arguments]
        process = subprocess.run(
            command, cwd=tmp_path, env=user_environment | environment, capture_output=True, text=True, timeout=300
        )
        assert process.returncode == 1
        assert process.stderr.splitlines()[-1].startswith("Job model.hidden=0 failed: hidden=0 is not valid"), (
            process.stderr
        )
        assert "Traceback" not in process.stderr
        predictions = tmp_path / "out" / "model.hidden=4" / "predictions.csv"
        assert predictions.read_bytes() == (single_run / "predictions.csv").read_bytes()

    return run_sweep


@pytest.fixture
def ray_cluster():
    """The environment that leads to a one-node cluster, which talks to nothing beyond loopback."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:  # short, since it holds Unix sockets
        # Without this file, Ray asks the clouds' metadata addresses where it runs, even with usage statistics off.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        ray_environment = {
            "HOME": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, keeps Ray from looking for an outer address
            "RAY_USAGE_STATS_REPORT_URL": "off",  # not an address, or Ray would report that statistics are off
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "PYTHONUNBUFFERED": "1",
        }
        start_command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block", "--num-cpus=1"]
        start_command += ["--node-ip-address=127.0.0.1", f"--port={port}", f"--temp-dir={home}", "--no-monitor"]
        start_command += ["--include-dashboard=false", "--disable-usage-stats", "--object-store-memory=80000000"]
        popen_options = {"cwd": home, "env": os.environ | ray_environment, "text": True, "start_new_session": True}
        with subprocess.Popen(start_command, stdout=subprocess.PIPE, **popen_options) as head:
            try:
                assert any("runtime started" in line for line in head.stdout)
                yield ray_environment | {"RAY_ADDRESS": f"127.0.0.1:{port}"}
            finally:
                os.killpg(head.pid, signal.SIGKILL)


@pytest.mark.extra("hydra_plugins.hydra_joblib_launcher")
def test_joblib_launcher_reproduces_single_run(assert_sweep_runs):
    assert_sweep_runs("joblib")


@pytest.mark.extra("hydra_plugins.hydra_submitit_launcher")
def test_submitit_launcher_reproduces_single_run(assert_sweep_runs):
    assert_sweep_runs("submitit_local")


@pytest.mark.extra("hydra_plugins.hydra_ray_launcher")
def test_ray_launcher_reproduces_single_run(assert_sweep_runs, ray_cluster):
    assert_sweep_runs("ray", **ray_cluster)
