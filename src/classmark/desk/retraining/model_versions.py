"""Train a model version, evaluate it against the active one, and activate or roll back."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
import sqlalchemy as sql

from classmark.core.data.schema import Schema
from classmark.core.formatting import format_count
from classmark.core.runtime.deadline import Deadline, parse_seconds
from classmark.core.runtime.secret_tokens import generate_secret
from classmark.desk.desk import Desk, NotFoundError
from classmark.desk.retraining.training_set import TrainingSet
from classmark.desk.storage.tables import get_utc_now, match_id, papers, progress, versions
from classmark.models.model import Model
from classmark.models.serialization import save_model
from classmark.training.evaluation.significance import compute_mcnemar_p_value
from classmark.training.pipeline import train_model

_SIGNIFICANCE_LEVEL = 0.05  # a version is rejected if it is worse with a p-value below this
_HAS_FILE = versions.c.file.is_not(None)


def train_initial_version(desk: Desk) -> Model:
    """Train, activate and return the first model of a new `desk`."""
    training_set = TrainingSet.load(desk)
    model = _train_version(desk, training_set, training_set.holdout_mask)
    is_correct = _evaluate_model(model, training_set, training_set.holdout_mask)
    with desk.database.begin_write() as connection:
        version_id = _insert_version(connection, training_set, _save_model(desk, model), is_correct)
        insert = progress.insert().values(id=1, checked_at=get_utc_now(), reviewers_revision=0)
        insert = insert.values(active_version_id=version_id, scored_version_id=version_id)
        connection.execute(insert.values(outcome="Trained the first model."))
    return model


def request_retraining(desk: Desk) -> None:
    """Make retraining due for `desk`; the maintenance loop starts it."""
    desk.database.execute(progress.update().values(requested_at=get_utc_now()))


def is_retraining_due(desk: Desk) -> bool:
    """Return whether retraining was requested, or `desk`'s retraining interval has elapsed."""
    row = desk.get_progress()
    interval = timedelta(seconds=parse_seconds(desk.settings.retrain_interval))
    return bool(row.requested_at or get_utc_now() >= row.checked_at + interval)


def retrain_model(desk: Desk) -> str:
    """Retrain if `desk`'s training set changed, and return a sentence describing the outcome.

    Blocks until any concurrent retraining has finished.
    """
    with desk.create_lock("retraining"):
        training_set = TrainingSet.load(desk)
        outcome = "Nothing has changed, so there was no retraining."
        if training_set.digest != list_versions(desk)[0].digest:
            outcome = _train_candidate_version(desk, training_set)
        record_outcome(desk, outcome, training_set.read_at)
        return outcome


def record_outcome(desk: Desk, outcome: str, started_at: datetime) -> None:
    """Store a retraining's `outcome`. A request made after `started_at` stays pending."""
    pending = sql.case((progress.c.requested_at > started_at, progress.c.requested_at), else_=None)
    update = progress.update().values(checked_at=get_utc_now(), requested_at=pending)
    desk.database.execute(update.values(outcome=outcome))


def _train_candidate_version(desk: Desk, training_set: TrainingSet) -> str:
    """Train a version, and activate it unless it is significantly worse; return the outcome."""
    old_id, old_predictor = desk.get_active_model()
    old_version = desk.database.fetch_first(versions.select().where(versions.c.id == old_id))
    # The new papers that editors confirmed are those that the old model predicted correctly.
    # Evaluating on them alone would favour it, so new corrections in the test split are evaluated
    # too, with a trial model that excludes them.
    is_new_correction = training_set.correction_times > np.datetime64(old_version.created_at)
    holdout_mask = training_set.holdout_mask
    evaluation_mask = holdout_mask | (training_set.test_split_mask & is_new_correction)
    model = _train_version(desk, training_set, evaluation_mask)
    is_correct = _evaluate_model(model, training_set, evaluation_mask)
    was_correct = _evaluate_model(old_predictor.model, training_set, evaluation_mask)
    wins, losses = int((is_correct & ~was_correct).sum()), int((was_correct & ~is_correct).sum())
    file_name = None
    if compute_mcnemar_p_value(wins, losses) >= _SIGNIFICANCE_LEVEL:
        if (evaluation_mask != holdout_mask).any():
            model = _train_version(desk, training_set, holdout_mask)
        file_name = _save_model(desk, model)
    with desk.database.begin_write() as connection:
        new_id = _insert_version(connection, training_set, file_name, is_correct, was_correct)
        if file_name:
            connection.execute(progress.update().values(active_version_id=new_id))
            stored_ids = sql.select(versions.c.id).where(_HAS_FILE).order_by(versions.c.id.desc())
            is_expired = versions.c.id.in_(stored_ids.offset(desk.settings.max_versions))
            connection.execute(versions.update().where(is_expired).values(file=None))
    if not len(is_correct):
        return f"Version {new_id} was accepted. There are no held-out papers yet to judge it on."
    return (
        f"Version {new_id} was {'accepted' if file_name else 'rejected'}: {is_correct.sum():,} of "
        f"{format_count(len(is_correct), 'held-out paper')} right, against {was_correct.sum():,} "
        f"for version {old_id}."
    )


def activate_version(desk: Desk, version_id: int) -> None:
    """Make `version_id` active; raise `NotFoundError` if it has no model file."""
    stored_id = sql.select(versions.c.id).where(match_id(versions, version_id), _HAS_FILE)
    update = progress.update().where(stored_id.exists())
    if not desk.database.execute(update.values(active_version_id=stored_id.scalar_subquery())):
        raise NotFoundError(f"Version {version_id} is not kept.")


def list_versions(desk: Desk) -> list[Any]:
    """Return the rows of `desk`'s latest 100 versions, newest first."""
    return desk.database.fetch_all(versions.select().order_by(versions.c.id.desc()).limit(100))


def compute_agreement(desk: Desk) -> dict[str, list[Any]]:
    """Count `desk`'s decided papers, and those whose topic equals the prediction.

    Returns rows of (year, month, decided count, agreed count) under "months", and rows of
    (version ID, decided count, agreed count) under "versions".
    """
    agreed_count = sql.func.sum(sql.case((papers.c.topic == papers.c.predicted, 1), else_=0))

    def count_by(*keys: Any) -> list[Any]:
        query = sql.select(*keys, sql.func.count(), agreed_count).group_by(*keys).order_by(*keys)
        return desk.database.fetch_all(query.where(papers.c.state == "decided"))

    year, month = (sql.extract(field, papers.c.decided_at) for field in ("year", "month"))
    return {"months": count_by(year, month), "versions": count_by(papers.c.version_id)}


def _train_version(desk: Desk, training_set: TrainingSet, excluded_mask: np.ndarray) -> Model:
    dataset, recipe = training_set.build_dataset(excluded_mask), desk.settings.build_recipe()
    schema = Schema(whole_documents=desk.settings.full_documents)
    return train_model(dataset, recipe, Deadline(), schema, ["the desk"]).model


def _evaluate_model(model: Model, training_set: TrainingSet, row_mask: np.ndarray) -> np.ndarray:
    """Return whether `model` predicts each row in `row_mask` correctly."""
    if not row_mask.any():
        return np.empty(0, bool)
    dataset = training_set.dataset.take(np.flatnonzero(row_mask))
    true_labels = dataset.targets.classes[dataset.targets.class_indices]
    return model.predict(dataset.documents).labels == true_labels


def _save_model(desk: Desk, model: Model) -> str:
    """Save `model` in the models directory, and return its file name."""
    file_name = f"{get_utc_now():%Y-%m-%d-%H%M%S}-{generate_secret()[:6]}.classmark"
    save_model(model, desk.models_directory / file_name)
    return file_name


def _insert_version(
    connection: sql.Connection,
    training_set: TrainingSet,
    file_name: str | None,
    is_correct: np.ndarray,
    was_correct: np.ndarray | None = None,
) -> int:
    """Insert a version and return its ID. `was_correct` is the previous version's result."""
    accuracy, old_accuracy = (
        float(mask.mean()) if mask is not None and len(mask) else None
        for mask in (is_correct, was_correct)
    )
    insert = versions.insert().values(
        created_at=training_set.read_at, digest=training_set.digest, file=file_name,
        row_count=int((~training_set.holdout_mask).sum()), holdout_count=len(is_correct),
        accuracy=accuracy, old_accuracy=old_accuracy, is_accepted=bool(file_name),
    )  # fmt: skip
    return connection.execute(insert.returning(versions.c.id)).scalar_one()
