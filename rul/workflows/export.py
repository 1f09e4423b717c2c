"""Export of a trained model to ONNX. Behind `rul export`."""

from dataclasses import dataclass
from pathlib import Path

from rul.core.io.atomic import write_atomically
from rul.core.settings import Settings
from rul.predictors.serialization.model_file import MODEL_FILE_NAME, get_model_path, load_model
from rul.predictors.serialization.onnx_export import to_onnx

ONNX_FILE_NAME = "model.onnx"


class ExportOptions(Settings):
    """The options of `rul export`, as conf/export.yaml describes them."""

    config_name = "export"

    run: str
    allow: str | list[str] | None


@dataclass(frozen=True)
class ExportResult:
    """A serialized ONNX `graph`, the `columns` and `time_unit` of its inputs, and the model file that it came from."""

    graph: bytes
    columns: list[str]
    time_unit: str
    model_path: Path

    def is_model_of(self, directory: Path) -> bool:
        """Return whether `directory` holds the exported model, and no other model.pt."""
        if self.model_path.parent != directory.resolve():
            return False
        return self.model_path.name == MODEL_FILE_NAME or not (directory / MODEL_FILE_NAME).exists()

    def write(self, output_directory: Path) -> None:
        with write_atomically(output_directory / ONNX_FILE_NAME) as temporary_path:
            temporary_path.write_bytes(self.graph)


def export_model(options: ExportOptions) -> ExportResult:
    """Convert the model of `options.run` to ONNX. Raises InputError if its kind cannot be exported."""
    predictor = load_model(options.run, options.allow)
    graph = to_onnx(predictor)
    schema = predictor.metadata.table_schema
    return ExportResult(graph, list(schema.columns), schema.time_unit, get_model_path(options.run).resolve())
