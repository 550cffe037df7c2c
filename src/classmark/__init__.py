"""Sort documents and short texts into your own categories."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from classmark.core.errors import (
    ClassmarkError,
    ClusterError,
    DataError,
    ModelFileError,
    UsageError,
)
from classmark.core.version import __version__

if TYPE_CHECKING:
    from classmark.features.word_vectors.wordnet.hypernyms import word_trees
    from classmark.io.loaders.labelled_files import read
    from classmark.io.manuscripts.manuscript import Manuscript, extract
    from classmark.workflows.analysis import audit, compare
    from classmark.workflows.discovery.proposal import Discovery
    from classmark.workflows.discovery.runners import discover
    from classmark.workflows.estimator import Classifier, load
    from classmark.workflows.labelling.learner.active_learner import ActiveLearner

# ONNX Runtime reads this variable on import; if it is unset, it stores a device ID and contacts its
# vendor. Every process that runs classmark's code imports this package first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "ActiveLearner",
    "Classifier",
    "ClassmarkError",
    "ClusterError",
    "DataError",
    "Discovery",
    "Manuscript",
    "ModelFileError",
    "UsageError",
    "__version__",
    "audit",
    "compare",
    "discover",
    "extract",
    "load",
    "read",
    "word_trees",
]

# Imported on first use, so that the command line starts fast.
_LAZY_EXPORTS = {
    "ActiveLearner": "workflows.labelling.learner.active_learner",
    "audit": "workflows.analysis",
    "compare": "workflows.analysis",
    "Discovery": "workflows.discovery.proposal",
    "discover": "workflows.discovery.runners",
    "Manuscript": "io.manuscripts.manuscript",
    "extract": "io.manuscripts.manuscript",
    "Classifier": "workflows.estimator",
    "load": "workflows.estimator",
    "read": "io.loaders.labelled_files",
    "word_trees": "features.word_vectors.wordnet.hypernyms",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_EXPORTS:
        raise AttributeError(f"module 'classmark' has no attribute {name!r}")
    return getattr(import_module(f"classmark.{_LAZY_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
