"""The table of model families. A family's module is imported on first use."""

from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from classmark.core.errors import UsageError
from classmark.core.formatting import format_names
from classmark.core.runtime.extras import require_extra

if TYPE_CHECKING:
    from classmark.models.families.base import Family


class FamilySpec(NamedTuple):
    """The properties of a family that are known without importing it."""

    module: str
    """Relative to this package; implements the `Family` protocol."""
    extra: str | None = None
    """The optional dependency group that training requires."""
    reads_features: bool = False
    """True if it reads `Documents.features`; otherwise it is ensembled with the metadata head."""
    is_fast: bool = False
    """True if it scores over 50 MB of text per second, so batch prediction uses larger chunks."""
    reads_unlabelled: bool = False
    """True if it learns from `FitContext.unlabelled` and class names, and so needs no labels."""
    returns_candidates: bool = False
    """True if its `Scores` have `candidates`. It is then a model's only member."""
    settings_class: str | None = None
    """As `module:Class`, relative to this package. The default is `Settings` in `module`."""


def _build_word_network_spec(class_name: str) -> FamilySpec:
    settings_class = f"word_network.settings:{class_name}"
    return FamilySpec("word_network.family", "neural", settings_class=settings_class)


FAMILIES = {
    "ngram": FamilySpec("ngram.family", is_fast=True),
    "encoder": FamilySpec("encoder.family", reads_unlabelled=True),
    "shortlist": FamilySpec("shortlist.family", returns_candidates=True),
    "mlp": FamilySpec("tfidf.mlp"),
    "svm": FamilySpec("tfidf.svm"),
    "tree": FamilySpec("tfidf.decision_tree"),
    "nb": FamilySpec("tfidf.naive_bayes"),
    "knn": FamilySpec("tfidf.knn"),
    "xgboost": FamilySpec("tfidf.xgboost", "xgboost"),
    "cnn": _build_word_network_spec("CnnSettings"),
    "rnn": _build_word_network_spec("RnnSettings"),
    "lstm": _build_word_network_spec("LstmSettings"),
    "cnn-lstm": _build_word_network_spec("CnnLstmSettings"),
    "bert": FamilySpec("bert.family", "neural", reads_features=True),
}


def get_family_spec(name: str) -> FamilySpec:
    """Return the `FamilySpec` of family `name`; raise `UsageError` if it is unknown."""
    if name not in FAMILIES:
        raise UsageError(f"There is no family {name!r}. The families are {format_names(FAMILIES)}.")
    return FAMILIES[name]


def get_family(name: str) -> "Family":
    """Import and return the module of family `name`."""
    try:
        return cast("Family", import_module(f"{__package__}.{get_family_spec(name).module}"))
    except ModuleNotFoundError:
        require_family_extra(name)
        raise


def get_settings_class(name: str) -> type[Any]:
    """Return the settings dataclass of family `name`; raise `UsageError` if it is untrainable."""
    require_family_extra(name)
    spec = get_family_spec(name)
    return resolve_name(f"{__package__}.{spec.settings_class or spec.module + ':Settings'}")


def require_family_extra(name: str) -> None:
    """Raise `UsageError` unless family `name` can be trained. Prediction may not need the extra."""
    if extra := get_family_spec(name).extra:
        require_extra(extra, f"The {name} family")
