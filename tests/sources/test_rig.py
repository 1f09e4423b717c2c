import pytest

from rul.core.errors import InputError
from rul.sources.rig import Rig


def test_file_supplies_unset_options(tmp_path):
    (tmp_path / "pump.yaml").write_text("rpm: 1500\nsample_rate: 8000\nspeeds: log.csv\nouter_race: 3.05\nchannels: 2")
    rig = Rig.from_options({"file": tmp_path / "pump.yaml", "rpm": 1480, "sample_rate": None})
    assert (rig.rpm, rig.sample_rate, rig.speeds, rig.channels) == (1480, 8000, tmp_path / "log.csv", (2,))
    assert rig.compute_fault_orders() == {"outer_race": 3.05}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rollers": 9}, "lacks rig.roller_diameter and rig.pitch_diameter"),
        ({"rollers": 9, "roller_diameter": 8, "pitch_diameter": 1.5}, "same unit"),
        ({"sample_rate": -1}, "sample_rate=-1"),
        ({"rmp": 1}, 'no option "rmp"'),
    ],
)
def test_invalid_rig_is_error(options, cause):
    with pytest.raises(InputError, match=cause):
        Rig.from_options(options)


def test_select_channels_by_name_or_number():
    assert Rig(channels=["FAN", 1]).select_channels(("drive", "tacho", "fan")) == [1, 3]
    with pytest.raises(InputError, match=r"no channel 0. The channels: 1 \(drive\)"):
        Rig(channels=0).select_channels(("drive",))


def test_channel_count_must_be_multiple_of_bearing_count():
    assert Rig(bearings=["a", "b"]).get_bearing_names(tuple("wxyz")) == ["a", "a", "b", "b"]
    with pytest.raises(InputError, match="share evenly"):
        Rig(bearings=["a", "b"]).get_bearing_names(tuple("xyz"))
