"""Fixtures of the DataModule tests."""

import pytest

from rul.datamodules.fleet import FleetDataModule


@pytest.fixture(scope="session")
def prepare_data():
    """Return a function from a data set and `data.*` options to a prepared FleetDataModule."""

    def prepare(dataset, members=1, **options):
        data = FleetDataModule(dataset, **options)
        data.prepare(members=members)
        return data

    return prepare
