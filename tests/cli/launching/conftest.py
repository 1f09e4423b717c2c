import pytest


@pytest.fixture(scope="session")
def tiny_arguments():
    """The overrides of a short training."""
    data = "data=demo", "data.units=12", "data.life=40", "trainer.accelerator=cpu"
    return *data, "model=history_rnn", "model.members=2", "trainer.max_epochs=1", "trainer.limit_train_batches=3"


@pytest.fixture(scope="session")
def single_run(run_rul, tiny_arguments, tmp_path_factory):
    """The run that a sweep's job `model.hidden=4` must reproduce."""
    output = tmp_path_factory.mktemp("alone")
    run_rul("train", *tiny_arguments, "model.hidden=4", f"output={output}")
    return output
