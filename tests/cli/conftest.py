import pytest


@pytest.fixture(scope="session")
def training_arguments(pumps, to_frame, tmp_path_factory):
    """The arguments of a short training on a table."""
    table_path = tmp_path_factory.mktemp("table") / "pumps.csv"
    to_frame(pumps.fleet.select_units(range(8))).to_csv(table_path, index=False)
    data = "data=table", f"data.path={table_path}", "data.unit=unit", "data.time=cycle", "data.failed=true"
    model = "model=history_rnn", "model.members=1", "model.hidden=4"
    return "train", *data, *model, "trainer.max_epochs=2", "trainer.limit_train_batches=2", "trainer.accelerator=cpu"


@pytest.fixture(scope="session")
def table_path(training_arguments):
    return training_arguments[2].removeprefix("data.path=")


@pytest.fixture(scope="session")
def trained_run(run_rul, training_arguments, tmp_path_factory):
    output = tmp_path_factory.mktemp("trained")
    run_rul(*training_arguments, f"output={output}")
    return output


@pytest.fixture(scope="session")
def assert_rejected(run_rul):
    """Return a function that runs a command, which must exit with one line that matches `message`."""

    def run_command(message, *arguments):
        with pytest.raises(SystemExit, match=message) as exit_info:
            run_rul(*arguments)
        assert "\n" not in exit_info.value.code

    return run_command
