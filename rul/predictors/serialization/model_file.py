"""Reading and writing model.pt, which holds a whole model as tensors and plain values, and no executable content."""

import io
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch

from rul.core.errors import InputError
from rul.core.instantiation import TARGET_KEY, instantiate_class, resolve_class, validate_allowed_targets
from rul.core.io.atomic import write_atomically
from rul.predictors.base import BasePredictor
from rul.predictors.serialization.migration import FORMAT_VERSION, migrate_content
from rul.predictors.serialization.registry import PREDICTOR_CLASS_PATHS

MODEL_FILE_NAME = "model.pt"


def save_model(model: BasePredictor, run: str | Path) -> Path:
    """Write `model` atomically to `run`, a directory or a .pt file, and return the file's path."""
    content = {
        "format": FORMAT_VERSION,
        "kind": model.kind,
        "options": model.options.model_dump(mode="json"),
        "metadata": model.metadata.model_dump(),
        "weights": {name: weight.cpu() for name, weight in model.state_dict().items()},
    }
    path = get_model_path(run)
    write_tensors(content, path)
    return path


def load_model(run: str | Path, allow: str | Collection[str] | None = None) -> BasePredictor:
    """Load a model of any format, on the CPU and in evaluation mode.

    Args:
        run: A run's directory, or a model file.
        allow: The packages from which a user's model or encoder may be imported.

    Raises:
        InputError: If the file is missing, damaged or of a later format, or needs a package that is not allowed.
    """
    path = get_model_path(run)
    content = read_content(path)
    incomplete_error = InputError(f"{path} is damaged: its content is not a complete model.")
    try:
        content = migrate_content(content)
        predictor_class = resolve_class(PREDICTOR_CLASS_PATHS[content["kind"]])
        options = predictor_class.options_class(**content["options"])
        metadata = predictor_class.parse_metadata(content["metadata"])
        custom_specs = (metadata.custom_model_spec, getattr(options, "encoder", None))
        custom_targets = [spec[TARGET_KEY] for spec in custom_specs if isinstance(spec, dict)]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise incomplete_error from error
    validate_allowed_targets(custom_targets, allow, path)

    with torch.random.fork_rng(devices=[]):  # initializing the weights must not advance the caller's random state
        network = None
        if metadata.custom_model_spec:
            network = instantiate_class(metadata.custom_model_spec, torch.nn.Module).network
        model = predictor_class(options, metadata, network)
    try:
        model.load_state_dict(content["weights"])
    except (KeyError, TypeError, RuntimeError) as error:
        if custom_targets:
            raise InputError(f"The weights in {path} do not fit {custom_targets[0]} as it is now.") from error
        raise incomplete_error from error
    return model.eval()


def read_content(path: Path) -> dict[str, Any]:
    """Return the content of the model file `path`, in the format in which it was written.

    Raises:
        InputError: If the file is missing, damaged, not a model file, or of a later format.
    """
    if not path.is_file():
        raise InputError(f"There is no {path}. Give run=... the output directory of a finished `rul train`.")
    content = read_tensors(path)
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise InputError(f"{path} is not a model file of rul.")
    if content["format"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {content['format']}, and this rul reads up to {FORMAT_VERSION}. Upgrade to a newer rul."
        )
    return content


def write_tensors(content: object, path: Path) -> None:
    """Write `content` to `path` atomically, with `torch.save`."""
    buffer = io.BytesIO()  # on a full disk, torch would raise a RuntimeError in place of the OSError
    torch.save(content, buffer)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(buffer.getvalue())


def read_tensors(path: Path) -> Any:
    """Return the tensors and plain values in `path`, or raise InputError if it is damaged or holds anything else."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is None:  # torch does not verify the checksums
                return torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError:
        raise
    except Exception as error:  # damaged bytes can raise almost any exception
        raise InputError(f"{path} is damaged, or was not written by rul.") from error
    raise InputError(f"{path} is damaged: its checksums are wrong.")


def get_model_path(run: str | Path) -> Path:
    """Return `run` if it names a file, and otherwise the path of the model file in that directory."""
    path = Path(run).expanduser()
    is_file_name = path.is_file() or (path.suffix == ".pt" and not path.is_dir())
    return path if is_file_name else path / MODEL_FILE_NAME
