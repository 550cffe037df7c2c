"""Keep the rare identifiers and the rare exact numbers of feature columns out of a model."""

import math
from dataclasses import replace

import numpy as np

from classmark.core.data.documents import MetadataFeature
from classmark.core.data.text_buffer import TextBuffer
from classmark.features.identifiers import IdentifierSpans, compute_rare_mask
from classmark.features.metadata.column_parsing import ColumnParser
from classmark.features.metadata.feature_types import CategoricalFeature, NumericFeature


def mask_rare_values(feature: MetadataFeature, group_ids: np.ndarray) -> MetadataFeature:
    """Return the training `feature` without the terms that would reveal a rare value.

    `group_ids` has an ID per row, shared by near-duplicates.
    """
    if isinstance(feature, NumericFeature):
        return replace(feature, rare_values=_find_rare_numbers(feature.values, group_ids))
    if isinstance(feature, CategoricalFeature):
        cells = TextBuffer.from_texts(feature.cells)
        masked_cells = IdentifierSpans.find(cells, 1).replace_rare(group_ids)
        if masked_cells is not cells:
            return replace(feature, cells=np.array(masked_cells.to_strings(), object))
    return feature


def round_rare_knots(
    parser: ColumnParser, cells: np.ndarray, group_ids: np.ndarray
) -> ColumnParser:
    """Return `parser` with each knot rounded that is a rare value of the training `cells`.

    A knot moves by at most a quarter of the distance to the next one, so their order is preserved.
    `group_ids` has an ID per row, shared by near-duplicates.
    """
    if not parser.knots or not isinstance(feature := parser.transform(cells), NumericFeature):
        return parser
    knots = list(parser.knots)
    distances = np.diff(knots, prepend=-np.inf, append=np.inf)
    gaps = np.minimum(np.minimum(distances[:-1], distances[1:]), np.abs(knots))
    is_rare = np.isin(knots, _find_rare_numbers(feature.values, group_ids))
    for index in np.flatnonzero(is_rare & (gaps / 2 > 0)):
        knots[index] = round(knots[index], -math.floor(math.log10(gaps[index] / 2)))
    return replace(parser, knots=tuple(knots))


def _find_rare_numbers(values: np.ndarray, group_ids: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(~np.isnan(values))
    return np.unique(values[rows][compute_rare_mask(values[rows], rows, group_ids)])
