"""The Python interface: a scikit-learn estimator that does not need scikit-learn to predict."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from classmark.core.errors import DataError, UsageError
from classmark.core.formatting import format_names
from classmark.core.runtime.deadline import Deadline, parse_seconds
from classmark.io.loaders.class_files import read_classes
from classmark.io.loaders.python_inputs import read_python_input
from classmark.io.tables.read_options import ReadOptions
from classmark.models.error_limits import DEFAULT_MAX_ERROR, ErrorLimits
from classmark.models.model import Model
from classmark.models.predictions import Predictions
from classmark.models.rule_derivation import get_model_variant, override_error_limits
from classmark.models.serialization import load_model, save_model
from classmark.training.recipe import DEFAULT_EFFORT, Recipe
from classmark.workflows.output_validation import (
    PathLike,
    validate_model_path,
    validate_vectors_path,
)
from classmark.workflows.sources import ColumnNames, PythonSource, build_read_options

if TYPE_CHECKING:
    import polars as pl


class Classifier:
    """A text classifier with calibrated probabilities, compatible with scikit-learn.

    Texts (`X`) are a list, a NumPy, pandas, Polars or Arrow column, a data frame, or a list of the
    `Path` of each document. Labels (`y`) are one value per row, a collection per row, or a matrix
    of 0 and 1. Rows with an empty text are skipped, and so are those with a missing label
    unless `classes` is given.

    Args:
        effort: `fast`, `balanced` or `best`; selects the families to train.
        classes: The classes to sort into: a list of names, a dictionary of descriptions by name,
            or a classes file as a path or a data frame. With it, labels are optional, and the
            model also learns from the names and from the unlabelled texts.
        family: The one family to train, instead of those of `effort`.
        settings: Family settings, as for `classmark train --set`.
        max_error: The maximum error rate among rows with the status `ok`, between 0 and 1.
        recall: By class, the minimum fraction of its rows that are not `ok` under another label.
            Changing this or `max_error` on a trained classifier takes effect without `fit`.
        time: The time budget of `fit`: seconds, or a duration such as `"20m"`.
        text: The text columns of a data frame; detected by default.
        levels: The columns of a hierarchy, from the top level down. They are read from `y` if it is
            a data frame, and from `X` if `y` is omitted. A class is then a path, such as "a > b".
        features: Other columns of a data frame to train on.
        history: The author column of a data frame, to train on each author's other labels.
        seed: The random seed.
        threads: The number of CPU cores to use; all by default.
    """

    def __init__(
        self,
        effort: str = DEFAULT_EFFORT,
        *,
        classes: Any = None,
        family: str | None = None,
        settings: Mapping[str, Any] | None = None,
        max_error: float = DEFAULT_MAX_ERROR,
        recall: Mapping[Any, float] | None = None,
        time: str | float | None = None,
        text: ColumnNames = None,
        levels: ColumnNames = None,
        features: ColumnNames = None,
        history: str | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.effort = effort
        self.classes = classes
        self.family = family
        self.settings = settings
        self.max_error = max_error
        self.recall = recall
        self.time = time
        self.text = text
        self.levels = levels
        self.features = features
        self.history = history
        self.seed = seed
        self.threads = threads

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        dates: Any = None,
        report: PathLike | None = None,
    ) -> Self:
        """Train the classifier.

        Args:
            X: The texts.
            y: The labels; None marks an unlabelled row. Optional with `classes` or `levels`.
            groups: A value per row; rows with equal values are held out together.
            dates: A date per row, or the name of a column of `X`. Requires `history`, which then
                counts only an author's earlier rows.
            report: The path of an HTML report to write. With a report, the data is also checked
                for leakage and conflicting labels, and the findings are logged.

        Returns:
            This classifier.

        Raises:
            UsageError: A parameter or the `report` path is invalid.
            DataError: The data cannot be trained on.
        """
        deadline = Deadline(parse_seconds(self.time))
        from classmark.workflows.train import run_training

        settings, limits = self.settings or {}, ErrorLimits(self.max_error, self.recall or {})
        recipe = Recipe(
            self.effort, self.family, settings, limits, self.seed, self.threads, self.time
        )
        label_index = None if self.classes is None else read_classes(self.classes)
        options = self._build_options(levels=self.levels)
        source = PythonSource(X, y, options, groups, dates, label_index=label_index)
        self.model_ = run_training(source, recipe, deadline, report)
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The classes, in the order of the columns of `predict_proba`."""
        return self._model.classes

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable label or labels of each text.

        Args:
            X: The texts.

        Returns:
            An array with a row per text, in the form and type of the labels given to `fit`.

        Raises:
            DataError: A document in `X` cannot be read.
        """
        predictions = self._compute_predictions(X)
        is_matrix = self._model.schema.label_matrix
        return predictions.predicted_mask.astype(int) if is_matrix else predictions.labels

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict calibrated class probabilities.

        Args:
            X: The texts.

        Returns:
            An array with a row per text and a column for each of `classes_`.

        Raises:
            DataError: A document in `X` cannot be read.
        """
        return self._compute_predictions(X).probabilities

    def classify(
        self,
        X: Any,
        *,
        top: int = 0,
        explain: bool = False,
        probabilities: bool = False,
        max_error: float | None = None,
        recall: Mapping[Any, float] | None = None,
    ) -> "pl.DataFrame":
        """Predict a label, a confidence and a status for each text.

        Args:
            X: The texts. A document that cannot be read gets the status `error`.
            top: The number of ranked classes to add, as `predicted_N` and `confidence_N`.
            explain: Add the columns `explanation`, with the most influential words and features,
                and `explanation_weights`, with the weight of each.
            probabilities: Add a column `probability_CLASS` for each class.
            max_error: The error limit for this call; by default the classifier's.
            recall: Further limits by class for this call, such as `{"include": 0.95}`.

        Returns:
            A Polars frame with the columns `predicted`, `confidence` and `status`. Classes with
            names add `predicted_name`, and a hierarchy adds `predicted_path` and `ok_path`.
        """
        from classmark.models.result_columns import ResultOptions, classify_documents

        documents, _, errors = read_python_input(X, self._model.schema, self._build_options())
        model = override_error_limits(self._model, max_error, recall)
        options = ResultOptions(top, explain, probabilities)
        return classify_documents(model, documents, errors, options, self.threads)

    def classify_files(
        self,
        *inputs: PathLike,
        output: PathLike,
        fill: str | None = None,
        top: int = 0,
        explain: bool = False,
        probabilities: bool = False,
        max_error: float | None = None,
        recall: Mapping[Any, float] | None = None,
        lines: bool = False,
        sheet: str | None = None,
        encoding: str | None = None,
        cluster: str | None = None,
        report: PathLike | None = None,
    ) -> dict[str, int]:
        """Stream predictions from files to a file, like `classmark predict INPUT... -o OUTPUT`.

        Args:
            *inputs: Tables, documents or directories.
            output: The .csv, .xlsx, .parquet, .jsonl or .ris file to write. An existing file is
                renamed, with a warning, unless it is an unchanged earlier output.
            fill: The column whose blank cells get the `ok` predictions; created if absent.
            top: As for `classify`.
            explain: As for `classify`.
            probabilities: As for `classify`.
            max_error: As for `classify`.
            recall: As for `classify`.
            lines: Read each line of the input as one text.
            sheet: The name or number of the sheet to read from a workbook.
            encoding: The encoding of text files; detected by default.
            cluster: The address of a Dask scheduler to predict on.
            report: The path of an HTML report to write, as for `monitor`.

        Returns:
            The number of rows with each status.
        """
        from classmark.models.result_columns import ResultOptions
        from classmark.workflows.batch.prediction_job import PredictionJob
        from classmark.workflows.monitoring.observers import build_observer

        if not inputs:
            raise UsageError("`inputs` is empty. Give at least one file or directory to classify.")
        options = self._build_options(sheet=sheet, encoding=encoding, lines=lines, cluster=cluster)
        model = override_error_limits(self._model, max_error, recall)
        paths, result_options = list(map(Path, inputs)), ResultOptions(top, explain, probabilities)
        observer = build_observer(model, report, paths)
        job = PredictionJob(model, paths, (), options, result_options, observer, fill)
        job.write_results(Path(output))
        observer.finish()
        return dict(job.status_counts.most_common())

    def monitor(
        self, X: Any, *, dates: Any = None, report: PathLike | None = None
    ) -> dict[str, Any]:
        """Check unlabelled texts for drift, and estimate the accuracy and each class's count.

        Args:
            X: The texts.
            dates: A date per row, or the name of a column of `X`, for results by month.
            report: The path of an HTML report to write.

        Returns:
            The dictionary that `classmark monitor --json` prints.

        Raises:
            DataError: `dates` are not dates in one format, or are not one per text.
        """
        from classmark.workflows.monitoring.runners import monitor_texts

        return monitor_texts(self._model, X, self._build_options(), dates, report)

    def evaluate(self, X: Any, y: Any, *, report: PathLike | None = None) -> dict[str, Any]:
        """Measure the model on labelled texts, and log warnings about the data.

        Args:
            X: The texts.
            y: The true labels. Numbers match their string forms, so "1" equals 1.
            report: The path of an HTML report to write.

        Returns:
            The dictionary that `classmark evaluate --json` prints.
        """
        from classmark.workflows.evaluate import run_evaluation

        return run_evaluation(self._model, PythonSource(X, y, self._build_options()), report)

    def score(self, X: Any, y: Any) -> float:
        """Compute the accuracy on labelled texts.

        Args:
            X: The texts.
            y: The true labels.

        Returns:
            The fraction of rows whose label, or whole set of labels, is predicted correctly.
        """
        from classmark.training.evaluation.labelled_predictions import LabelledPredictions

        dataset = PythonSource(X, y, self._build_options()).load(self._model).dataset
        predictions = self._model.predict(dataset.documents, self.threads)
        return float(LabelledPredictions.align(dataset, predictions).correct_mask.mean())

    def info(self) -> dict[str, Any]:
        """Describe the model's training data, recipe and held-out quality.

        Returns:
            The dictionary that `classmark info --json` prints.
        """
        return self._refresh_model().describe()

    def save(self, path: PathLike) -> None:
        """Write the model file, which `load` and the command line open.

        Args:
            path: The file to write; an existing model file is replaced atomically.

        Raises:
            UsageError: `path` is read-only, or is an existing file other than a model.
        """
        validate_model_path(Path(path))
        save_model(self._refresh_model(), Path(path))

    def save_vectors(self, path: PathLike) -> None:
        """Write the model's word vectors in word2vec's text format.

        Args:
            path: The file to write.

        Raises:
            DataError: The model's family has no word vectors.
            UsageError: `path` is read-only, or is an existing file other than word vectors.
        """
        from classmark.features.word_vectors.vector_files import write_vectors

        validate_vectors_path(Path(path))
        for scorer in self._model.scorers:
            if hasattr(scorer, "get_word_vectors"):
                return write_vectors(Path(path), *scorer.get_word_vectors())
        raise DataError("This model has no word vectors. Train cnn, rnn, lstm or cnn-lstm.")

    def _compute_predictions(self, X: Any) -> Predictions:
        documents, _, errors = read_python_input(X, self._model.schema, self._build_options())
        if errors is not None and len(failed_indices := errors.is_not_null().arg_true()):
            index = failed_indices[0]
            raise DataError(f"File {index}: {errors[index]} `classify` skips unreadable files.")
        return self._model.predict(documents, self.threads, with_status=False)

    def _refresh_model(self) -> Model:
        """Return the model, with its quality measured again if the error limits have changed."""
        if (model := self._model) is self.model_:
            return model
        from classmark.training.decision_fit import update_quality

        return update_quality(model)

    def _build_options(self, **options: Any) -> ReadOptions:
        return build_read_options(self.text, self.features, self.history, self.threads, **options)

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("This Classifier is not trained yet. Call `fit` first.")
        return get_model_variant(self.model_, ErrorLimits(self.max_error, self.recall or {}))

    # scikit-learn's protocol is implemented here because importing its base class takes a second.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters by name. `deep` is ignored: none is an estimator."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Set the constructor's `params` and return self; `settings__KEY` sets one setting."""
        for name, value in params.items():
            if name.startswith("settings__"):
                self.settings = {**(self.settings or {}), name.removeprefix("settings__"): value}
            elif name in (valid_names := self.get_params()):
                setattr(self, name, value)
            else:
                raise UsageError(f"Unknown parameter {name!r}. Use {format_names(valid_names)}.")
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_label=True),
            input_tags=InputTags(one_d_array=True, string=True, allow_nan=True),
        )

    def __repr__(self) -> str:
        defaults, params = type(self)().get_params(), self.get_params().items()
        arguments = (f"{k}={value!r}" for k, value in params if repr(value) != repr(defaults[k]))
        return f"{type(self).__name__}({', '.join(arguments)})"


def load(path: PathLike) -> Classifier:
    """Open a model file.

    Args:
        path: A file written by `Classifier.save` or `classmark train`.

    Returns:
        A trained `Classifier` with the parameters that the model was trained with.

    Raises:
        ModelFileError: The file is not a complete model that this version can open.
    """
    return wrap_model(load_model(Path(path)))


def wrap_model(model: Model) -> Classifier:
    """Return a trained `Classifier` with the parameters that `model` was trained with."""
    features, history = list(model.schema.feature_columns) or None, model.schema.history_column
    classifier = Classifier(**model.training["recipe"], features=features, history=history)
    if model.label_index and not model.label_index.is_inferred:
        classifier.classes = model.label_index
    if model.schema.label_levels:
        classifier.levels = list(model.schema.label_columns)
    classifier.model_ = model
    return classifier
