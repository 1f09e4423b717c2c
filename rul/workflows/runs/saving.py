"""Saving a model outside a run, without replacing a run's results or a user's file."""

from contextlib import nullcontext
from pathlib import Path

from rul.core.errors import InputError
from rul.core.io.manifest import RUN_CONFIG_NAME, OutputManifest, read_run_config
from rul.core.io.output_directory import lock_directory
from rul.predictors.base import BasePredictor
from rul.predictors.serialization.model_file import MODEL_FILE_NAME, get_model_path, read_content, save_model


def save_predictor(predictor: BasePredictor, destination: str | Path, overwrite: bool) -> Path:
    """Write `predictor` to `destination`, a directory or a .pt file, and return the path of the file.

    Raises:
        InputError: If the directory holds the results of a command, or the file exists. With `overwrite`, an
            existing model file is replaced, but no other file.
    """
    path = get_model_path(destination)
    defines_run = path.name == MODEL_FILE_NAME
    with lock_directory(path.parent) if defines_run else nullcontext():
        manifest = OutputManifest.from_directory(path.parent)
        if defines_run and manifest.list_managed_files(path.parent):
            raise InputError(f"{path.parent} holds the results of `rul {manifest.command}`. Choose another directory.")
        if defines_run and read_run_config(path.parent):
            raise InputError(f"{path.parent} holds a run ({RUN_CONFIG_NAME}). Choose another directory.")
        if path.is_symlink():
            raise InputError(f"{path} is a symbolic link. Choose another directory.")
        if path.exists():
            if not overwrite:
                raise InputError(f"{path} exists. Choose another directory, or pass overwrite=True.")
            read_content(path)  # raises unless it is a model file
        return save_model(predictor, destination)
