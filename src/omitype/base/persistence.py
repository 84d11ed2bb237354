"""Read and write the model format, which docs/predict.md specifies."""

import json
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from omitype import io
from omitype.base import migration  # noqa: F401 (registers its records)
from omitype.base.predictor import Predictor
from omitype.exceptions import InputError
from omitype.storage import serialization, zarr_group
from omitype.storage.paths import AnyPath, PathArgument, parse_path
from omitype.storage.workspace import download_if_remote

KIND = "model"
VERSION = 2
MODEL_DIRECTORY_NAME = "model.zarr"


class SavedModel(NamedTuple):
    """The contents of a model."""

    method: str
    settings: dict[str, Any]
    predictor: Predictor


def write_model(path: PathArgument, model: SavedModel) -> None:
    """Write a model atomically."""
    arrays: dict[str, np.ndarray] = {}
    document = serialization.serialize_record(model.predictor, arrays, "predictor")
    settings = json.loads(json.dumps(model.settings, default=serialization.to_json_value))
    with zarr_group.create_group_atomically(path, KIND, VERSION) as group:
        group.attrs.update(method=model.method, settings=settings, predictor=document)
        for name, values in arrays.items():
            zarr_group.write_array(group, name, values)


def read_model(path: PathArgument, import_method: Callable[[str], object]) -> SavedModel:
    """Read a model, the output directory of a run, or a zip archive of either.

    `import_method` gets the method's name first, so that it can register the records of its classifier.
    """
    with (
        _locate_model(parse_path(path)) as directory,
        zarr_group.open_versioned_group(directory, KIND, VERSION) as group,
    ):
        method = group.attrs["method"]
        import_method(method)
        predictor = serialization.deserialize_record(group.attrs["predictor"], partial(zarr_group.read_array, group))
        return SavedModel(method, dict(group.attrs["settings"]), predictor)


@contextmanager
def _locate_model(path: AnyPath) -> Iterator[AnyPath]:
    if path.is_dir() or not path.exists():
        yield path / MODEL_DIRECTORY_NAME if (path / MODEL_DIRECTORY_NAME).is_dir() else path
        return
    if not zipfile.is_zipfile(archive := download_if_remote(path)):
        raise InputError(f"{path} is neither an omitype model nor a zip archive of one.", path=str(path))
    with tempfile.TemporaryDirectory(prefix="omitype-") as name:
        io.extract_archive(archive, directory := Path(name))
        groups = (file.parent for file in sorted(directory.rglob("zarr.json")))
        models = [group for group in groups if zarr_group.read_format_metadata(group).get("format") == KIND]
        if len(models) != 1:
            raise InputError(
                f"{path}: expected an archive with one omitype model, found {len(models)}.", path=str(path)
            )
        yield models[0]
