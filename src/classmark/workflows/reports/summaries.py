"""Results as sentences and tables, which the terminal and the HTML reports both render."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from classmark.core.formatting import format_count, format_names
from classmark.models.exclusion_reasons import ExclusionReason

MIN_CLASS_ROWS = 5  # a class with fewer rows gets a warning
_HIGH_LOSS_RATE = 0.075
_HEADING_WIDTH = 10
_MIN_RANKED_CLASSES = 11  # with fewer, nearly every class is among the first 5 or 10
RANKING_TITLES = {
    "precision_at_1": "P@1", "precision_at_3": "P@3", "precision_at_5": "P@5",
    "recall_at_5": "R@5", "recall_at_10": "R@10", "f1_at_5": "F1@5",
    "ndcg_at_5": "nDCG@5", "ndcg_at_10": "nDCG@10",
}  # fmt: skip
# The other reasons are displayed as stored.
_SKIP_REASONS = {"blank": "neither text nor label", "replaced": "the ID of another row"}
_FINDING_TITLES = {"label_error": "Likely wrong labels", "conflict": "Conflicting labels"}
_COMPARISON_HEADER = (
    "model,accuracy,95% interval,macro F1,AUC,on training,train s,predict s,MB,verdict"
)


class Section(NamedTuple):
    """A part of a summary. Each of `sentences`, or clause of a long one, gets a terminal line."""

    heading: str
    sentences: Sequence[str]


class TextTable(NamedTuple):
    """A table of formatted cells."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def render_terminal_lines(summary: Iterable[Section]) -> Iterator[str]:
    """Yield a line per sentence of `summary`, with the headings in a fixed-width column."""
    for heading, sentences in summary:
        for index, sentence in enumerate(sentences):
            yield ("" if index else f"{heading}:").ljust(_HEADING_WIDTH) + sentence


def summarize_model(info: Mapping[str, Any]) -> Iterator[Section]:
    """Yield the sections of `classmark info` for `info`, the result of `Model.describe`."""
    yield Section("Data", [f"{format_names(info['sources']) or 'given in Python'}."])
    if info["text_columns"]:
        yield Section("Reads", [f"{format_names(info['text_columns'])}."])
    yield from summarize_training(info)
    recipe = info["recipe"]
    method = f"family {recipe['family']}" if recipe["family"] else f"effort {recipe['effort']}"
    sentences = [f"{method}, seed {recipe['seed']}, classmark {info['version']}."]
    for family, settings in info["settings"].items():
        pairs = (f"{key}={'auto' if value is None else value}" for key, value in settings.items())
        sentences.append(f"{family}: {' '.join(pairs)}")
    yield Section("Recipe", sentences)
    yield Section("Holds", info["holds"])


def summarize_training(info: Mapping[str, Any]) -> Iterator[Section]:
    """Yield the sections of the training summary for `info`, the result of `Model.describe`."""
    yield Section("Rows", list(_describe_rows(info)))
    yield Section("Classes", list(_describe_classes(info)))
    if features := [f"{feature['name']} ({feature['kind']})" for feature in info["features"]]:
        yield Section("Features", [f"{', '.join(features)}."])
    yield Section("Model", list(_describe_families(info)))
    yield Section("Quality", list(_describe_quality(info)))
    if info["quality"] is not None:
        yield Section("Trust", list(_describe_trust(info)))


def _describe_rows(info: Mapping[str, Any]) -> Iterator[str]:
    skipped = dict(info["skipped"])
    if sample_count := info.get("unlabelled_rows"):
        row_count = skipped.pop("no label")
        yield f"{info['rows']:,} labelled and {row_count:,} unlabelled{_format_skipped(skipped)}."
        if sample_count < row_count:
            yield f"It learned from {sample_count:,} distinct texts of the unlabelled rows."
    else:
        yield f"{info['rows']:,} used{_format_skipped(skipped)}."
    if info["repeats"]:
        yield f"{info['repeats']:,} of those used repeat an earlier text."


def _describe_classes(info: Mapping[str, Any]) -> Iterator[str]:
    if not info["rows"]:
        yield f"{len(info['classes']):,}: {format_names(info['classes'], 10)}."
        return
    sizes = sorted(zip(info["classes"], info["class_rows"], strict=True), key=lambda pair: -pair[1])
    largest = ", ".join(f"{name} ({row_count:,})" for name, row_count in sizes[:10])
    remainder = f" and {len(sizes) - 10:,} more" if len(sizes) > 10 else ""
    yield f"{len(sizes):,}{', several a row' if info['multi_label'] else ''}: {largest}{remainder}."
    if small_classes := [name for name, row_count in sizes if row_count < MIN_CLASS_ROWS]:
        yield f"Under {MIN_CLASS_ROWS} rows, so harder to learn: {format_names(small_classes, 5)}."


def _describe_families(info: Mapping[str, Any]) -> Iterator[str]:
    yield f"{' + '.join(info['families'])}."
    excluded_count = (info["quality"] or {}).get("rows", 0) + info["repeats"]
    for name, row_count in info["family_rows"].items():
        if row_count < info["rows"]:
            is_holdout = name in info["curves"] and row_count + excluded_count >= info["rows"]
            purpose = "So that the rest can measure it" if is_holdout else "To save time"
            yield f"{purpose}, the {name} learned from {row_count:,} of the rows."
    for name, reason in info["left_out"].items() if info["rows"] else ():
        yield f"The {name} is left out: {reason}."
        if info["recipe"]["time"] and reason == ExclusionReason.NO_GAIN:
            yield "With more --time, it might."


def _describe_quality(info: Mapping[str, Any]) -> Iterator[str]:
    if info.get("labels_are_predictions"):
        yield "unknown: the labels are classmark's own predictions, so no answer is marked ok."
        yield "Put the labels that you checked in a column of your own, and train on that."
        return
    if not info["rows"]:
        yield "unknown: with no labelled rows to check against, no answer is marked ok."
        yield "Label some rows with `classmark label`, which measures the accuracy as you go."
        return
    if info.get("labels_are_skewed"):
        yield "unknown: the labels leave out common classes, or are only corrections."
        yield "No answer is marked ok. Label random rows too, as `classmark label` does."
        return
    if (quality := info["quality"]) is None:
        yield "could not be measured: it takes 20 held-out texts, and 2 for a class."
        yield "No answer is marked ok. Correct some, and train again."
        return
    if quality["accuracy"] is None:
        yield "unknown: the labelled rows are not like the unlabelled rows of this input."
        row_count = min(quality["random_rows_needed"], info["skipped"].get("no label", math.inf))
        yield f"To measure it, label {row_count} of those at random, in a file of their own,"
        yield "and run `classmark evaluate` on it. Then train on them too."
        return
    yield f"{_format_accuracy(quality, quality['accuracy_interval'], info['multi_label'])},"
    held_out_rows = format_count(quality["rows"], "held-out row")
    yield f"macro F1 {quality['macro_f1']:.1%}, measured on {held_out_rows}."
    yield from _describe_baseline(quality, info["multi_label"])
    if quality["classes_held_out"] < len(info["classes"]):
        yield f"Those rows cover only {quality['classes_held_out']:,} of the classes."
    if names := [info["classes"][index] for index in quality["classes_never_found"]]:
        yield f"It missed every held-out row of {format_names(names, 5)}. More rows may help."


def _describe_baseline(metrics: Mapping[str, Any], multi_label: bool) -> Iterator[str]:
    if "commonest_share" in metrics and not multi_label:
        yield f"Always giving the commonest label would get {metrics['commonest_share']:.1%}."


def _describe_trust(info: Mapping[str, Any]) -> Iterator[str]:
    quality, max_error = info["quality"], info["recipe"]["max_error"]
    claim, limit = "rows can be sorted automatically", f"with at most {100 * max_error:g}%"
    if quality.get("selection_bias") == "severe":
        yield "no answer is marked ok: most unlabelled rows are unlike every labelled one."
        yield "Classes may be missing. Label rows at random, and train again."
    elif info["min_confidence"] > 1 or quality["ok_share"] == 0:
        yield f"no {claim} {limit} wrong."
        yield "Add labelled rows, or predict with a higher --max-error."
        if alternative := quality.get("workable"):
            coverage, error_rate = alternative["ok_share"], alternative["max_error"]
            yield f"With --max-error {error_rate:g}, about {coverage:.0%} of rows could be."
    elif quality["ok_share"] is None or quality.get("is_outdated"):
        yield f"an answer is ok only with a confidence of {info['min_confidence']:.0%} or more."
        yield "`classmark evaluate` on random labelled rows measures how many are, and their error."
    else:
        yield f"an estimated {quality['ok_share']:.0%} of {claim}, {limit} of them wrong."
        if not quality["has_margin"]:
            yield f"With so few rows, the error could be up to {quality['ok_error_bound']:.0%}."
        yield from _describe_losses(zip(info["classes"], quality["class_loss_rates"], strict=True))
    for name, recall in (info["recipe"].get("recall") or {}).items():
        yield f"At most {100 * (1 - recall):.3g}% of {name!r} should be ok under another label."


def _describe_losses(loss_rates: Iterable[tuple[Any, float]]) -> Iterator[str]:
    """Yield a sentence about the classes in `loss_rates` that are often `ok` as another."""
    ranked = sorted(loss_rates, key=lambda pair: -pair[1])
    if losses := [f"{rate:.0%} of {name!r}" for name, rate in ranked if rate >= _HIGH_LOSS_RATE]:
        remainder = f" and {len(losses) - 5:,} more" if len(losses) > 5 else ""
        yield f"Marked ok under another label: {', '.join(losses[:5])}{remainder}."
        yield "To protect a class, use --recall CLASS=0.95."


def summarize_evaluation(result: Mapping[str, Any], multi_label: bool) -> Iterator[Section]:
    """Yield the summary sections of an evaluation `result`; `multi_label` adds micro F1."""
    metrics = result["metrics"]
    yield Section("Rows", [f"{result['rows']:,} used{_format_skipped(result['skipped'])}."])
    titles = {"auc": "AUC", "log_loss": "log loss", "ece": "calibration error"}
    scores = (f"{titles[key]} {metrics[key]:.3f}" for key in titles if metrics[key] is not None)
    sentences = [
        f"{_format_accuracy(metrics, result['accuracy_interval'], multi_label)},",
        f"macro F1 {metrics['macro_f1']:.1%}, {', '.join(scores)}.",
    ]
    sentences += _describe_baseline(metrics, multi_label)
    if (training_accuracy := metrics["training_accuracy"]) is not None:
        sentences.append(f"On its own training rows, accuracy is {training_accuracy:.1%}.")
    yield Section("Quality", sentences)
    if has_ranking(result):
        scores = (f"{title} {metrics[key]:.3f}" for key, title in RANKING_TITLES.items())
        yield Section("Ranking", [f"{', '.join(scores)}."])
    if levels := [f"{x['accuracy']:.1%} at level {x['level']}" for x in result["levels"]]:
        yield Section("Levels", [f"accuracy {', '.join(levels)}."])
    ok_error = metrics["ok_error"]
    error_clause = "" if ok_error is None else f", and {ok_error:.1%} of those are wrong"
    losses = _describe_losses((row["class"], row["loss_rate"]) for row in result["classes"])
    yield Section("Trust", [f"{metrics['ok_share']:.0%} of rows are ok{error_clause}.", *losses])


def has_ranking(result: Mapping[str, Any]) -> bool:
    """Return whether an evaluation `result` has enough classes to display the metrics at a rank."""
    return len(result["classes"]) >= _MIN_RANKED_CLASSES and result["metrics"]["mrr"] is not None


def format_evaluation_warnings(result: Mapping[str, Any]) -> Iterator[str]:
    """Yield warnings about the unseen labels and the training rows in an evaluation `result`."""
    if unseen_labels := result["unseen_labels"]:
        yield f"Training never saw {format_names(unseen_labels)}; those rows count as wrong."
    if count := result["rows_seen_in_training"]:
        overlap = f"about {count:,} of these {result['rows']:,} texts"
        yield f"Metrics may be too high: it was trained on {overlap}."


def rank_results(summary: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the successful results of a comparison `summary`, in descending order of accuracy."""
    results = (result for result in summary["results"] if result["metrics"])
    return sorted(results, key=lambda result: -result["metrics"]["accuracy"])


def build_comparison_table(summary: Mapping[str, Any]) -> TextTable:
    """Return a row per model of a comparison `summary`, by accuracy, with failed models last."""
    rows = []
    for result in rank_results(summary):
        name, metrics, (low, high) = result["name"], result["metrics"], result["accuracy_interval"]
        verdict = "within noise" if result["within_noise"] else "worse"
        row = [name, f"{metrics['accuracy']:.1%}", f"{100 * low:.1f}-{100 * high:.1f}"]
        auc = "" if metrics["auc"] is None else f"{metrics['auc']:.3f}"
        row += [f"{metrics['macro_f1']:.1%}", auc, f"{metrics['training_accuracy']:.1%}"]
        row += [f"{result['train_seconds']:.2f}", f"{result['predict_seconds']:.2f}"]
        row += [f"{result['bytes'] / 1e6:.1f}", "best" if name == summary["best"] else verdict]
        rows.append(row)
    failed_names = (result["name"] for result in summary["results"] if not result["metrics"])
    rows += [[name, *[""] * 8, "failed"] for name in failed_names]
    return TextTable(_COMPARISON_HEADER.split(","), rows)


def format_comparison_verdict(summary: Mapping[str, Any]) -> Iterator[str]:
    """Yield sentences about the best model of a comparison `summary`, and any caveats."""
    results = {result["name"]: result for result in summary["results"]}
    best = results.pop(summary["best"])
    yield (
        f"{best['name']} is the most accurate: {best['metrics']['accuracy']:.1%} of"
        f" {format_count(summary['rows'], 'row')} over {summary['method']}"
        f"{_format_skipped(summary['skipped'])}."
    )
    yield f"Always giving the commonest label would get {summary['commonest_share']:.1%}."
    if row_count := summary["untested_rows"]:
        yield f"Not tested on: {format_count(row_count, 'row')} whose text or group came earlier."
    if labels := summary["unseen_labels"]:
        yield f"Some rows of {format_names(labels, 8)} count as wrong because training had none."
    if names := [name for name, result in results.items() if result.get("within_noise")]:
        yield f"Its lead over {format_names(names, 8)} is within noise, so choose by time and size."
    elif any(result["metrics"] for result in results.values()):
        yield "Its lead over each of the others is more than noise."
    for name, result in results.items():
        if result["error"]:
            yield f"{name} failed: {result['error']}"
    if names := [result["name"] for result in summary["results"] if _is_unconverged(result)]:
        yield f"Still learning at the end: {format_names(names, 3)}. Raise learning_rate or epochs."


def _is_unconverged(result: Mapping[str, Any]) -> bool:
    """Return whether a held-out loss of `result` fell by over 0.5% in the last epoch."""
    for curve in result.get("curves", {}).values():
        losses = [point["held_out_loss"] for point in curve if "held_out_loss" in point]
        if len(losses) > 1 and losses[-1] < 0.995 * losses[-2]:
            return True
    return False


def format_finding_title(kind: str) -> str:
    """Return the heading for a finding of `kind`."""
    return _FINDING_TITLES.get(kind, kind.replace("_", " ").capitalize())


def format_audit_verdict(summary: Mapping[str, Any]) -> Iterator[str]:
    """Yield the opening sentences for an audit `summary`."""
    yield f"Checked {format_count(summary['rows'], 'row')}{_format_skipped(summary['skipped'])}."
    if any(finding["kind"] in ("leak", "overlap") for finding in summary["findings"]):
        yield "Something here can make a model look better than it is. See to that first."
    elif summary["findings"]:
        yield "No leak was found. Fixing what is listed below should improve a model."
    else:
        yield "Nothing was found."


def _format_accuracy(metrics: Mapping[str, Any], bounds: list[float], multi_label: bool) -> str:
    accuracy = f"{metrics['accuracy']:.1%} (95% interval {bounds[0]:.1%} to {bounds[1]:.1%})"
    if multi_label:
        return f"micro F1 {metrics['micro_f1']:.1%}, all labels right on {accuracy}"
    return f"accuracy {accuracy}"


def _format_skipped(counts: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{counts[key]:,} with {_SKIP_REASONS.get(key, key)}" for key in counts)
    return f"; {sum(counts.values()):,} skipped ({reasons})" if counts else ", none skipped"
