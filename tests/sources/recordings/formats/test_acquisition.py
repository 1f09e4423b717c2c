"""The formats of acquisition systems: UFF, TDMS, .lvm and MATLAB."""

import pickle

import h5py
import numpy as np
import pytest
import pyuff
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from rul.core.errors import InputError
from rul.sources.recordings.formats import matlab
from rul.sources.recordings.reader import read_recording
from rul.sources.rig import Rig

SAMPLES = np.random.default_rng(0).normal(0, 0.2, (2, 1200)).round(4)
NAMES = ("drive", "fan")
SAMPLE_RATE = 25_600


def get_sample_rate(recording):
    (sample_rate,) = {segment.sample_rate for channel in recording.channels for segment in channel.segments}
    return sample_rate


def list_samples(recording):
    return [channel.longest_segment.samples for channel in recording.channels]


def write_uff(path, binary=0, function_type=1):
    for name, values in zip(NAMES, SAMPLES, strict=True):
        axes = {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12, "orddenom_spec_data_type": 0}
        nodes = {"rsp_node": 1, "rsp_dir": 1, "ref_node": 1, "ref_dir": 1, "rsp_ent_name": name}
        signal = {"data": values, "x": np.arange(len(values)) / SAMPLE_RATE, "abscissa_spacing": 1}
        pyuff.UFF(str(path)).write_sets(
            {"type": 58, "binary": binary, "func_type": function_type} | axes | nodes | signal
        )


def write_tdms(path):
    channels = [
        ChannelObject("run", *pair, {"wf_increment": 1 / SAMPLE_RATE}) for pair in zip(NAMES, SAMPLES, strict=True)
    ]
    with TdmsWriter(path) as file:
        file.write_segment([*channels, ChannelObject("run", "oil", np.ones(900), {"wf_increment": 0.1})])


def write_lvm(path, step="3,906250E-5", has_timestamps=False):
    lines = [
        "LabVIEW Measurement\t",
        "Separator\tTab",
        "Decimal_Separator\t,",
        f"X_Columns\t{'One' if has_timestamps else 'No'}",
    ]
    lines += ["***End_of_Header***\t"]
    for rows in np.split(np.arange(SAMPLES.shape[1]), 2):
        lines += ["\t", "Channels\t2\t\t", f"Delta_X\t{step}\t{step}\t", "X_Value\tdrive\tfan\tComment"]
        cells = ([f"{row / SAMPLE_RATE:.6f}" * has_timestamps, *map(str, SAMPLES[:, row])] for row in rows)
        lines += ["\t".join(row).replace(".", ",") for row in cells]
    path.write_text("\n".join(lines) + "\n")


def write_mat73(path, **extra_shapes):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in {"drive": SAMPLES[:1], "fan": SAMPLES[1:], "Fs": [[SAMPLE_RATE]]}.items():
            file.create_dataset(name, data=np.float64(values)).attrs["MATLAB_class"] = np.bytes_("double")
        for name, shape in extra_shapes.items():
            file.create_dataset(name, shape, "f8", compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


WRITERS = {
    "text.uff": write_uff,
    "binary.UNV": lambda path: write_uff(path, binary=1),
    "uff.txt": write_uff,
    "a.tdms": write_tdms,
    "a.lvm": write_lvm,
    "times.lvm": lambda path: write_lvm(path, "0,000039", has_timestamps=True),
    "lvm.txt": write_lvm,
    "a.mat": write_mat73,
}


@pytest.mark.parametrize("name", WRITERS)
def test_samples_names_and_sample_rate_come_from_file(tmp_path, name):
    WRITERS[name](tmp_path / name)
    recording = read_recording(tmp_path / name, Rig(sample_rate=1000))
    np.testing.assert_allclose(list_samples(recording), SAMPLES, atol=1e-6)
    assert (recording.channel_names[:2], get_sample_rate(recording)) == (NAMES, pytest.approx(SAMPLE_RATE, rel=1e-4))
    assert [(issue.value, issue.is_critical) for issue in recording.issues] == [("oil", False)] * (name == "a.tdms")


@pytest.mark.parametrize("name", WRITERS)
def test_truncated_header_is_error(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:70])
    with pytest.raises(InputError, match=r"^The file "):
        read_recording(path, Rig())


def test_spectrum_is_error(tmp_path):
    write_uff(tmp_path / "a.uff", function_type=2)
    with pytest.raises(InputError, match="not its spectrum"):
        read_recording(tmp_path / "a.uff", Rig())


def test_rig_sample_rate_refines_rounded_step(tmp_path):
    write_lvm(tmp_path / "a.lvm", "0,000039")
    rates = [
        get_sample_rate(read_recording(tmp_path / "a.lvm", Rig(sample_rate=rate))) for rate in (SAMPLE_RATE, 20_000)
    ]
    assert rates == [SAMPLE_RATE, 25_641]


def test_pickle_next_to_lvm_file_is_not_loaded(tmp_path):
    write_lvm(tmp_path / "a.lvm")
    (tmp_path / "a.lvm.pkl").write_bytes(pickle.dumps(1)[:-1])
    assert read_recording(tmp_path / "a.lvm", Rig()).channel_names == NAMES


def make_cell_array(*items, shape=(1, -1)):
    array = np.empty(len(items), object)
    array[:] = items
    return array.reshape(shape)


NESTED = {
    "cell": {"runs": make_cell_array(SAMPLES[0], np.r_[SAMPLES[1], 0, 0]), "fs": SAMPLE_RATE},
    "table of cells": {
        "runs": make_cell_array("drive", SAMPLES[0], "fan", SAMPLES[1], shape=(2, 2)),
        "fs": SAMPLE_RATE,
    },
    "struct array": {"s": np.array([(row, SAMPLE_RATE) for row in SAMPLES], [("x", object), ("fs", object)])},
    "cell of structs": {"c": make_cell_array(*({"x": row, "fs": SAMPLE_RATE} for row in SAMPLES))},
    "struct in one cell": {"c": make_cell_array({"x": SAMPLES.T, "info": {"fs": SAMPLE_RATE}})},
}


@pytest.mark.parametrize("variant", NESTED)
def test_nested_signals_take_precedence_over_short_array(tmp_path, variant):
    savemat(tmp_path / "a.mat", {"window": np.hanning(400)} | NESTED[variant], do_compression=True)
    recording = read_recording(tmp_path / "a.mat", Rig())
    np.testing.assert_array_equal([samples[:1200] for samples in list_samples(recording)], SAMPLES)
    assert get_sample_rate(recording) == SAMPLE_RATE


def test_oversized_mat_file_is_rejected_before_loading(tmp_path, monkeypatch):
    monkeypatch.setattr(matlab, "MAX_FILE_BYTES", 10**6)
    monkeypatch.setattr("pymatreader.read_mat", None)
    savemat(tmp_path / "7.mat", {"s": {"x": np.zeros(250_000)}}, do_compression=True)
    write_mat73(tmp_path / "73.mat", x=(10**9,))
    for name in ("7.mat", "73.mat"):
        with pytest.raises(InputError, match="expands to"):
            read_recording(tmp_path / name, Rig())
