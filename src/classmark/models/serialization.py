"""The model file: safetensors, with a JSON manifest and a checksum. See docs/model-file.md."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from classmark.core.errors import ClassmarkError, ModelFileError
from classmark.core.runtime.atomic_write import write_atomically
from classmark.core.text.constants import TEXT_VERSION
from classmark.models.families.registry import FAMILIES
from classmark.models.manifest import FORMAT_VERSION, collect_states, decode_model, encode_model
from classmark.models.model import Model


def save_model(model: Model, path: Path) -> None:
    """Write `model` to `path` atomically."""
    manifest, tensors = encode_model(model)
    manifest["sha256"] = _compute_checksum(manifest, tensors)
    with write_atomically(path) as stream:
        stream.write(save(tensors, {"classmark": json.dumps(manifest)}))


def load_model(path: Path) -> Model:
    """Read the model at `path`; raise `ModelFileError` if it is damaged or too new."""
    manifest, tensors = _read_file(path)
    try:
        if _is_newer_version(manifest):
            raise ModelFileError(f"{path} was made by a newer classmark. Upgrade to open it.")
        if manifest.pop("sha256") != _compute_checksum(manifest, tensors):
            raise ModelFileError(f"{path} is damaged: its checksum is wrong. Copy it again.")
        return decode_model(manifest, tensors)
    except ClassmarkError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ModelFileError(f"{path} is damaged: its manifest cannot be read.") from None


def compute_model_checksum(model: Model) -> str:
    """Return the SHA-256 hex digest that `save_model` would store for `model`."""
    return _compute_checksum(*encode_model(model))


def compute_model_size(model: Model) -> int:
    """Return the total bytes of the tensors of `model`, which are nearly all of its file."""
    arrays = [array for state in collect_states(model).values() for array in state.arrays.values()]
    return sum(array.nbytes for array in arrays)


def _read_file(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        path.open("rb").close()
    except OSError as error:
        raise ModelFileError(f"Cannot read the model {path}: {error.strerror}.") from None
    try:
        with safe_open(path, "numpy") as file:
            manifest = json.loads((file.metadata() or {})["classmark"])
            return manifest, {name: file.get_tensor(name) for name in file.offset_keys()}
    except (SafetensorError, AttributeError, KeyError, OSError, TypeError, ValueError):
        raise ModelFileError(
            f"{path} is not a classmark model, or is cut off. `classmark train` makes one."
        ) from None


def _is_newer_version(manifest: Mapping[str, Any]) -> bool:
    if manifest["format"] > FORMAT_VERSION or manifest["text_version"] > TEXT_VERSION:
        return True
    return any(member["family"] not in FAMILIES for member in manifest["members"])


def _compute_checksum(manifest: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(manifest).encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
