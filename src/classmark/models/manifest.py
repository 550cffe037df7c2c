"""Convert between a `Model` and its stored form: a JSON manifest and named tensors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from classmark.core.data.label_index import ClassEntry, LabelIndex
from classmark.core.data.schema import Schema
from classmark.core.errors import DataError
from classmark.core.text.constants import TEXT_VERSION
from classmark.models.calibration import Calibration
from classmark.models.cascade import Cascade
from classmark.models.error_limits import ErrorLimits
from classmark.models.families import metadata_head
from classmark.models.families.base import ScorerState
from classmark.models.families.registry import get_family
from classmark.models.held_out_sample import HeldOutSample
from classmark.models.model import Member, Model
from classmark.models.overlap_sketch import OverlapSketch
from classmark.models.predictions import DecisionRule
from classmark.models.rule_derivation import apply_error_limits
from classmark.models.scope import TOTAL_NOVELTY, ScopeLimit

FORMAT_VERSION = 4

# For each class, its manifest keys and the fields that they store. The keys never change.
_KEY_MAPS: dict[type, dict[str, str]] = {
    Calibration: {"slopes": "slopes", "bias": "bias"},
    Cascade: {
        "calibration": "calibration",
        "min_certainty": "min_probability",
        "max_novelty": "max_novelty",
        "length_range": "length_range",
    },
    ScopeLimit: {
        "threshold": "threshold",
        "max_score_weight": "max_score_weight",
        "dispersion_weight": "dispersion_weight",
        "class_offsets": "class_offsets",
    },
    DecisionRule: {
        "multi_label": "multi_label",
        "label_threshold": "label_threshold",
        "needs_a_label": "requires_label",
        "min_confidence": "min_confidence",
        "class_thresholds": "class_thresholds",
        "level_thresholds": "level_thresholds",
    },
    Schema: {
        "text_columns": "text_columns",
        "label_column": "label_column",
        "label_separator": "label_separator",
        "label_matrix": "label_matrix",
        "whole_documents": "whole_documents",
        "feature_columns": "feature_columns",
        "history_column": "history_column",
        "other_label_columns": "other_label_columns",
        "label_levels": "label_levels",
    },
}


def encode_model(model: Model) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the manifest and the tensors of `model`."""
    if not all(isinstance(name, str | int | float) for name in model.classes.tolist()):
        raise DataError("Only labels that are strings, numbers or booleans can be saved.")
    states = collect_states(model)
    tensors = {
        f"{prefix}.{name}": np.ascontiguousarray(array)
        for prefix, state in states.items()
        for name, array in state.arrays.items()
    }
    manifest = {
        "format": FORMAT_VERSION,
        "text_version": TEXT_VERSION,
        "classes": model.classes.tolist(),
        "class_type": model.classes.dtype.name,
        "members": [
            {
                "family": member.family,
                "scope_limits": [_encode_fields(limit) for limit in member.scope_limits],
                "fields": state.fields,
            }
            for member, state in zip(model.members, states.values(), strict=False)
        ],
        "calibration": _encode_fields(model.calibration),
        "path_weights": model.path_weights,
        "shortcut": _encode_fields(model.cascade),
        "rule": _encode_fields(model.rule),
        "schema": _encode_fields(model.schema),
        "label_index": model.label_index and _encode_label_index(model.label_index),
        "training": model.training,
    }
    manifest |= {prefix: state.fields for prefix, state in states.items() if not prefix.isdecimal()}
    return manifest, tensors


def collect_states(model: Model) -> dict[str, ScorerState]:
    """Return the state of each component of `model` by tensor name prefix, the members first."""
    states = {str(index): member.scorer.get_state() for index, member in enumerate(model.members)}
    states["overlap"] = model.overlap_sketch.get_state()
    if model.metadata:
        states["metadata"] = ScorerState(*model.metadata.get_state())
    if model.metadata_head:
        states["metadata_head"] = model.metadata_head.get_state()
    if model.held_out:
        states["held_out"] = model.held_out.get_state()
    return states


def decode_model(manifest: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> Model:
    """Build the model from the `manifest` and `tensors` of any format version."""

    def read_state(prefix: str, fields: Mapping[str, Any]) -> ScorerState:
        names = [name for name in tensors if name.startswith(prefix)]
        return ScorerState(fields, {name.removeprefix(prefix): tensors[name] for name in names})

    members = []
    for index, entry in enumerate(manifest["members"]):
        scorer = get_family(entry["family"]).restore(read_state(f"{index}.", entry["fields"]))
        members.append(Member(entry["family"], scorer, _decode_scope_limits(manifest, index)))
    metadata = head = held_out = None
    if "metadata" in manifest:
        from classmark.features.metadata import transformer  # imports Polars and SciPy

        state = read_state("metadata.", manifest["metadata"])
        metadata = transformer.MetadataTransformer.restore(*state)
    if "metadata_head" in manifest:
        head = metadata_head.restore(read_state("metadata_head.", manifest["metadata_head"]))
    if "held_out" in manifest:
        held_out = HeldOutSample.restore(*read_state("held_out.", manifest["held_out"]))
    if manifest["format"] < 3:  # saving the model again then omits these hashes of whole texts
        overlap_sketch = OverlapSketch.from_fingerprints(tensors["seen"], ignores_identifiers=False)
    else:
        overlap_sketch = OverlapSketch.restore(*read_state("overlap.", manifest["overlap"]))
    model = Model(
        np.array(manifest["classes"], manifest["class_type"]),
        tuple(members),
        _decode_fields(Calibration, manifest["calibration"]),
        manifest["shortcut"] and _decode_fields(Cascade, manifest["shortcut"]),
        _decode_fields(DecisionRule, manifest["rule"]),
        _decode_fields(Schema, manifest["schema"]),
        {key: x for key, x in manifest["training"].items() if key != "class_descriptions"},
        overlap_sketch,
        metadata,
        head,
        held_out,
        _decode_label_index(manifest),
        tuple(manifest.get("path_weights", ())),
    )
    return _migrate_rule(model) if manifest["format"] < 3 else model


def _encode_label_index(label_index: LabelIndex) -> dict[str, Any]:
    """Return the entries as lists of their fields; a class's label is already in `classes`."""
    return {
        "entries": [entry[1:] for entry in label_index],
        "groups": label_index.groups,
        "is_inferred": label_index.is_inferred,
    }


def _decode_label_index(manifest: Mapping[str, Any]) -> LabelIndex | None:
    """Return the stored index. In format 3, the training summary had names and descriptions."""

    def to_tuple(value: Any) -> Any:
        return tuple(map(to_tuple, value)) if isinstance(value, list) else value

    def decode_entry(*fields: Any) -> ClassEntry:
        return ClassEntry(*map(to_tuple, fields))

    stored = manifest.get("label_index") or {}
    if not (rows := stored.get("entries") or manifest["training"].get("class_descriptions")):
        return None
    entries = (decode_entry(x, *row) for x, row in zip(manifest["classes"], rows, strict=True))
    groups = (decode_entry(*row) for row in stored.get("groups", ()))
    return LabelIndex(tuple(entries), tuple(groups), stored.get("is_inferred", False))


def _decode_scope_limits(manifest: Mapping[str, Any], index: int) -> tuple[ScopeLimit, ...]:
    """Return the limits of member `index`. Before format 3, one member's novelty decided."""
    entry = manifest["members"][index]
    if manifest["format"] >= 3:
        return tuple(_decode_fields(ScopeLimit, limit) for limit in entry["scope_limits"])
    if index == manifest.get("judge", len(manifest["members"]) - 1):
        return (ScopeLimit(entry["max_novelty"]),)
    return (ScopeLimit(max(entry["max_novelty"], TOTAL_NOVELTY)),) if index == 0 else ()


def _migrate_rule(model: Model) -> Model:
    """Add the confidence floor and the class thresholds, which format 3 introduced."""
    model = apply_error_limits(model, ErrorLimits(model.training["recipe"]["max_error"]))
    # The stored `ok_share` and `ok_error` were measured without them.
    quality = model.training["quality"] and model.training["quality"] | {"is_outdated": True}
    return replace(model, training={**model.training, "quality": quality})


def _encode_fields(value: Any) -> Any:
    if (key_map := _KEY_MAPS.get(type(value))) is None:
        return value
    return {key: _encode_fields(getattr(value, name)) for key, name in key_map.items()}


def _decode_fields(cls: type, stored: Mapping[str, Any]) -> Any:
    values = {key: tuple(x) if isinstance(x, list) else x for key, x in stored.items()}
    if "calibration" in values:
        values["calibration"] = _decode_fields(Calibration, stored["calibration"])
    return cls(**{_KEY_MAPS[cls][key]: value for key, value in values.items()})
