"""Saved tracers: settings as JSON and arrays as safetensors, so that loading one runs no code."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike, replacing
from kcgraph.kt.registry import tracer_class, tracer_name
from kcgraph.kt.tracer import Tracer

FORMAT_VERSION = 1
SETTINGS_FILE = "model.json"
ARRAYS_FILE = "model.safetensors"


def save_tracer(tracer: Tracer, folder: PathLike) -> None:
    """Write ``model.json`` and ``model.safetensors`` in a folder."""
    settings, arrays = tracer.state()
    # safetensors copies an array's memory as it lies, whatever its strides.
    packed = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})
    description = {
        "format_version": FORMAT_VERSION,
        "tracer": tracer_name(tracer),
        "arrays_sha256": sha256(packed).hexdigest(),
        "settings": settings,
    }
    with replacing(Path(folder, SETTINGS_FILE)) as text, replacing(Path(folder, ARRAYS_FILE)) as binary:
        text.write_text(json.dumps(description), encoding="utf-8")
        binary.write_bytes(packed)


def load_tracer(folder: PathLike) -> Tracer:
    """The tracer that ``save_tracer`` wrote in a folder."""
    for name in (SETTINGS_FILE, ARRAYS_FILE):
        if not Path(folder, name).is_file():
            raise KcgraphError(f"{folder} holds no saved model: it has no {name}.")
    try:
        description = json.loads(Path(folder, SETTINGS_FILE).read_text(encoding="utf-8"))
        return _rebuild(description, Path(folder, ARRAYS_FILE))
    except (ValueError, KeyError, TypeError) as error:
        raise KcgraphError(f"{Path(folder, SETTINGS_FILE)} is damaged: {error!r}.") from error


def _rebuild(description: dict[str, Any], arrays_file: Path) -> Tracer:
    if description["format_version"] > FORMAT_VERSION:
        raise KcgraphError(
            f"The model in {arrays_file.parent} has format version {description['format_version']}, "
            f"and this kcgraph reads up to {FORMAT_VERSION}. Update kcgraph."
        )
    packed = arrays_file.read_bytes()
    if sha256(packed).hexdigest() != description["arrays_sha256"]:
        raise KcgraphError(f"{arrays_file} is damaged, or belongs to another model.")
    model = tracer_class(description["tracer"])
    return model.from_state(description["settings"], safetensors.numpy.load(packed))
