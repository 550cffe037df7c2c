"""Convert a row's cells to metadata features, with parameters fitted on the training rows."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from classmark.core.data.dataset import Dataset
from classmark.core.data.documents import Documents, MetadataFeature
from classmark.core.data.schema import Schema
from classmark.core.errors import DataError, UnavailableError
from classmark.features.duplicates import find_near_duplicates
from classmark.features.encoders.onnx_encoder import OnnxEncoder
from classmark.features.metadata.author_history import AuthorHistory, fit_history
from classmark.features.metadata.column_parsing import ColumnParser
from classmark.features.metadata.maslow_need import classify_needs
from classmark.features.metadata.rare_values import mask_rare_values, round_rare_knots

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MetadataTransformer:
    """Derives one feature per column parser, followed by the optional history and need features."""

    parsers: tuple[ColumnParser, ...]
    history: AuthorHistory | None
    need: OnnxEncoder | None
    """The encoder that derives the feature `need`, if the model has it."""

    def add_features(self, documents: Documents, threads: int) -> Documents:
        """Return `documents` with the features derived from its cells and texts."""
        cells = documents.cells
        features: list[MetadataFeature] = [p.transform(cells[p.name]) for p in self.parsers]
        if self.history:
            features.append(self.history.transform(cells[self.history.column_name]))
        if self.need:
            features.append(classify_needs(self.need, documents, threads))
        return documents.with_features(features)

    def describe_features(self) -> list[dict[str, str]]:
        """Return the "name" and "kind" of each feature, for the model's description."""
        entries = [(parser.name, "numbers" if parser.knots else "words") for parser in self.parsers]
        entries += [(self.history.column_name, "history")] if self.history else []
        entries += [("need", "model-labelled")] if self.need else []
        return [{"name": name, "kind": feature_type} for name, feature_type in entries]

    def describe_retained_data(self) -> list[str]:
        """Return sentences that state which training data the model file retains."""
        sentences = []
        if any(parser.knots for parser in self.parsers):
            sentences.append("Up to 17 quantiles of each column of numbers, rounded if rare.")
        if self.history:
            sentences.append(
                f"Hashes of {np.count_nonzero(self.history.author_keys):,} values of"
                f" {self.history.column_name!r}, each with its count of every label. Whoever has"
                " the file and a name can look that record up."
            )
        return sentences

    def get_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return the manifest fields and the tensors. Their keys are part of the model format."""
        columns = [
            {"name": parser.name, "knots": parser.knots, "decimal_comma": parser.has_decimal_comma}
            for parser in self.parsers
        ]
        fields: dict[str, Any] = {"columns": columns, "history": None}
        arrays = self.need.to_arrays() if self.need else {}
        if history := self.history:
            fields["history"] = {"column": history.column_name, "classes": history.classes}
            arrays |= {"authors": history.author_keys, "counts": history.counts}
        return fields, arrays

    @classmethod
    def restore(cls, fields: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Return the transformer that `get_state` serialized as `fields` and `arrays`."""
        parsers = tuple(
            ColumnParser(column["name"], tuple(column["knots"]), column["decimal_comma"])
            for column in fields["columns"]
        )
        history = None
        if history_fields := fields["history"]:
            column_name, classes = history_fields["column"], tuple(history_fields["classes"])
            history = AuthorHistory(column_name, classes, arrays["authors"], arrays["counts"])
        need = OnnxEncoder(arrays["graph"], arrays["tokenizer"]) if "graph" in arrays else None
        return cls(parsers, history, need)


def fit_metadata(
    dataset: Dataset, schema: Schema, with_need: bool, seed: int, threads: int
) -> tuple[MetadataTransformer, Documents]:
    """Fit a transformer on the feature and history columns of `dataset` that `schema` names.

    `with_need` adds the Maslow need feature, and `seed` determines the history's folds.

    Returns:
        The transformer, and the training documents with their features. No row's history
        feature includes that row's label.
    """
    cells = dataset.documents.cells
    parsers = tuple(ColumnParser.fit(name, cells[name]) for name in schema.feature_columns)
    group_ids = find_near_duplicates(dataset.documents, threads)
    parsers = tuple(round_rare_knots(p, cells[p.name], group_ids) for p in parsers)
    for name in schema.feature_columns:
        if len(set(cells[name])) == 1:
            log.warning("Column %r has the same value in every row, so it is uninformative.", name)
    need = _load_need_encoder(dataset.documents) if with_need else None
    transformer = MetadataTransformer(parsers, None, need)
    documents = transformer.add_features(dataset.documents, threads)
    features = [mask_rare_values(feature, group_ids) for feature in documents.features]
    if not schema.history_column:
        return transformer, documents.with_features(features)
    history, history_feature = fit_history(dataset, schema.history_column, seed, threads)
    if not history_feature.counts.any():
        log.warning(
            "The history is uninformative: no %r has rows in other groups or on earlier dates.",
            schema.history_column,
        )
    features.insert(len(parsers), history_feature)
    return replace(transformer, history=history), documents.with_features(features)


def _load_need_encoder(documents: Documents) -> OnnxEncoder:
    from classmark.features.encoders import loading

    try:
        encoder_name = loading.select_default_encoder(documents.texts.sample_strings())
        return loading.load_encoder(encoder_name)
    except UnavailableError as error:
        raise DataError(f"Setting need requires an encoder, but {error}.") from None
