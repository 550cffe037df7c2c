"""Charts as SVG. The browser renders their text, so every writing system is displayed."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
from cycler import cycler
from markupsafe import Markup
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import metrics

from classmark.core.data.indicators import Indicators
from classmark.models.families.base import LearningCurve
from classmark.training.evaluation.labelled_predictions import LabelledPredictions

_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c6d31"]
_MAX_LEGEND_ENTRIES = len(_COLOURS)  # more lines cannot be distinguished
_MAX_CURVE_POINTS = 150
_MAX_CLASS_CURVES = 200  # of the classes with most rows
_STYLE: Any = {
    "svg.fonttype": "none", "text.parse_math": False, "font.size": 10, "legend.frameon": False,
    "axes.spines.top": False, "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=_COLOURS),
}  # fmt: skip
_EMPTY_METADATA = dict.fromkeys(("Date", "Creator", "Type", "Format"))


def _render_as_svg(
    x_label: str, y_label: str
) -> Callable[[Callable[..., None]], Callable[..., Markup]]:
    """Return a decorator that supplies a plot function's `axes`, and makes it return SVG."""

    def wrap_plot(plot: Callable[..., None]) -> Callable[..., Markup]:
        @wraps(plot)
        def render_plot(*arguments: Any) -> Markup:
            # Matplotlib warns about glyphs that are missing from its bundled font.
            with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
                figure = Figure((4.6, 3.7))
                axes = figure.add_axes((0.15, 0.14, 0.82, 0.82), xlabel=x_label, ylabel=y_label)
                plot(axes, *arguments)
                if axes.get_legend_handles_labels()[0]:
                    axes.legend(fontsize=8.5)
                figure.savefig(stream := io.StringIO(), format="svg", metadata=_EMPTY_METADATA)
            svg = stream.getvalue()
            return Markup(svg[svg.index("<svg") :])

        return render_plot

    return wrap_plot


def _format_label(name: object) -> str:
    text = " " + "".join(filter(str.isprintable, str(name)))  # Matplotlib hides a "_" prefix
    return text if len(text) <= 25 else text[:24] + "…"


def _downsample_curve(coordinates: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Select points evenly spaced by arc length, which preserves sharp corners."""
    distances = np.concatenate(([0], np.abs(np.diff(coordinates)).sum(axis=0).cumsum()))
    indices = np.searchsorted(distances, np.linspace(0, distances[-1], _MAX_CURVE_POINTS))
    indices = np.unique(indices.clip(max=len(distances) - 1))
    return [values[indices] for values in coordinates]


def _pool_decisions(y_true: Indicators, probabilities: sparse.coo_array) -> list[np.ndarray]:
    """Return the truth, score and weight of all cells; two stand for those that are not stored."""
    is_true = y_true.contains(probabilities.row, probabilities.col)
    missed_count = len(y_true.indices) - is_true.sum()
    zero_counts = missed_count, len(y_true) * y_true.class_count - len(is_true) - missed_count
    return [
        np.append(is_true, (True, False)),
        np.append(probabilities.data, (0, 0)),
        np.append(np.ones(len(is_true)), zero_counts),
    ]


def _plot_class_curves(
    axes: Any, labelled: LabelledPredictions, compute_curve: Callable[..., Sequence[np.ndarray]]
) -> None:
    """Plot `compute_curve(y_true, scores, weights)` for classes with both kinds of rows."""
    y_true, probabilities = labelled.indicators, labelled.predictions.to_sparse()[0]
    counts = y_true.class_counts * (y_true.class_counts < len(y_true))
    class_indices = np.sort(np.argsort(-counts, kind="stable")[:_MAX_CLASS_CURVES])
    class_indices = class_indices[counts[class_indices] > 0]
    has_legend = len(class_indices) <= _MAX_LEGEND_ENTRIES
    columns = (x[:, class_indices].T.toarray() for x in (y_true.to_csr(), probabilities))
    for index, is_true, scores in zip(class_indices, *columns, strict=True):
        label = _format_label(labelled.predictions.classes[index])
        style = {"label": label} if has_legend else {"color": "#bbb", "lw": 0.5}
        axes.plot(*_downsample_curve(compute_curve(is_true, scores, None)), **style)
    if not has_legend:
        is_true, scores, weights = _pool_decisions(y_true, probabilities.tocoo())
        curve = compute_curve(is_true, scores, weights)
        axes.plot(*_downsample_curve(curve), label="All classes together")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


@_render_as_svg("Share of other rows let in", "Share of the class found")
def plot_roc(axes: Any, labelled: LabelledPredictions) -> None:
    """Plot the one-vs-rest ROC curves of `labelled`."""
    _plot_class_curves(
        axes, labelled, lambda y, x, weights: metrics.roc_curve(y, x, sample_weight=weights)[:2]
    )


@_render_as_svg("Recall", "Precision")
def plot_precision_recall(axes: Any, labelled: LabelledPredictions) -> None:
    """Plot the one-vs-rest precision-recall curves of `labelled`."""
    _plot_class_curves(
        axes,
        labelled,
        lambda y, x, weights: metrics.precision_recall_curve(y, x, sample_weight=weights)[1::-1],
    )


@_render_as_svg("Confidence", "Share right")
def plot_calibration(axes: Any, labelled: LabelledPredictions) -> None:
    """Plot the accuracy of `labelled` against its confidence, in up to 10 equal-size bins."""
    confidence = labelled.predictions.confidence
    bins = np.array_split(np.argsort(confidence), min(max(len(confidence) // 30, 1), 10))
    accuracies = [labelled.correct_mask[rows].mean() for rows in bins]
    axes.plot([0, 1], [0, 1], "--", color="#999", label="Ideal")
    axes.plot([confidence[rows].mean() for rows in bins], accuracies, "o-", label="Measured")


@_render_as_svg("Share of rows sorted automatically, %", "Error among them, %")
def plot_coverage(axes: Any, labelled: LabelledPredictions) -> None:
    """Plot the error rate of `labelled` against coverage, in descending order of confidence."""
    error_mask, ok_mask = ~labelled.correct_mask, labelled.predictions.status == "ok"
    order = np.argsort(-labelled.predictions.confidence, kind="stable")
    row_counts = np.arange(1, len(order) + 1)
    error_rates = error_mask[order].cumsum() / row_counts
    points = slice(len(order) // 50, None, len(order) // 300 + 1)  # the first 2% are noisy
    axes.plot(100 * row_counts[points] / len(order), 100 * error_rates[points])
    if ok_mask.any():
        ok_error = error_mask[ok_mask].mean()
        axes.plot(100 * ok_mask.mean(), 100 * ok_error, "o", label="The rows marked ok")
    axes.set(xlim=(0, 102), ylim=(0, None))


@_render_as_svg("Predicted class", "True class")
def plot_confusion(axes: Any, shades: np.ndarray) -> None:
    """Plot a confusion matrix as a heat map of `shades`, which range from 0 to 1."""
    axes.imshow(shades, cmap="Blues", interpolation="none", aspect="auto")
    axes.set(xticks=[], yticks=[])


@_render_as_svg("Epoch", "")
def plot_learning_curve(axes: Any, curve: LearningCurve, metric: str) -> None:
    """Plot `metric`, which is `loss` or `accuracy`, for each epoch of `curve`."""
    axes.set_ylabel({"loss": "Log loss", "accuracy": "Accuracy"}[metric])
    epochs = [point["epoch"] for point in curve]
    for subset, label in (("training", "Training rows"), ("held_out", "Held-out rows")):
        if (key := f"{subset}_{metric}") in curve[0]:
            axes.plot(epochs, [point[key] for point in curve], "o-", label=label)


@_render_as_svg("", "Accuracy, %")
def plot_grid(
    axes: Any, key: str, values: Sequence[Any], series: Mapping[str, Mapping[Any, float]]
) -> None:
    """Plot each named series of accuracies in `series` against the `values` of setting `key`."""
    for name, accuracies in series.items():
        label = _format_label(name) if len(series) <= _MAX_LEGEND_ENTRIES else None
        axes.plot([100 * accuracies.get(value, np.nan) for value in values], "o-", label=label)
    axes.set_xticks(range(len(values)), list(map(_format_label, values)))
    axes.set_xlabel(key)


@_render_as_svg("Rows", "")
def plot_class_counts(axes: Any, counts: Sequence[Mapping[str, Any]]) -> None:
    """Plot the estimate and the interval of each of `counts`, the records of a monitor result."""
    positions = range(len(counts))
    axes.set_position((0.42, 0.14, 0.53, 0.82))
    axes.barh(positions, [record["estimate"] for record in counts], color=_COLOURS[5])
    axes.hlines(positions, *([x[key] for x in counts] for key in ("low", "high")), color="black")
    axes.set_yticks(positions, [_format_label(record["class"]) for record in counts], fontsize=8.5)
    axes.locator_params("x", nbins=3)
    axes.invert_yaxis()


@_render_as_svg("", "Rows")
def plot_monthly_counts(
    axes: Any, months: Sequence[Mapping[str, Any]], class_indices: Sequence[int]
) -> None:
    """Plot the estimates and intervals of the classes `class_indices` for each of `months`."""
    positions = np.array([month["month"] for month in months], "datetime64[M]").astype(int)
    for index in class_indices:
        records = [month["counts"][index] for month in months]
        estimate, low, high = ([x[key] for x in records] for key in ("estimate", "low", "high"))
        (line,) = axes.plot(positions, estimate, ".-", label=_format_label(records[0]["class"]))
        axes.fill_between(positions, low, high, color=line.get_color(), alpha=0.15, lw=0)
    ticks = np.arange(positions[0], positions[-1] + 1, np.ptp(positions) // 4 + 1)
    axes.set_xticks(ticks, ticks.astype("datetime64[M]").astype(str))
    axes.set_ylim(bottom=0)
