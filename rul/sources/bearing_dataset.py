"""The dataset type of bearings, which monitoring builds and the bearing predictors read."""

from dataclasses import dataclass

from rul.core.fleet import Dataset, Fleet


@dataclass(frozen=True, eq=False)
class BearingDataset(Dataset):
    """A dataset whose units are bearings, several of which may share a machine."""

    related_fleets: tuple[Fleet, ...] = ()  # every bearing, and every channel, of each machine
