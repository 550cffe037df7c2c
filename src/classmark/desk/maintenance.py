"""Background jobs of a running desk: scheduled retraining, rescoring and cleanup."""

import logging
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sql
from filelock import Timeout

from classmark.desk.desk import Desk
from classmark.desk.retraining import model_versions
from classmark.desk.storage import tables
from classmark.desk.storage.tables import contents, drafts, get_utc_now, papers
from classmark.desk.submissions.intake import build_prediction_values

_DRAFT_LIFETIME = timedelta(days=1)
_POLL_INTERVAL_SECONDS, _CLEANUP_INTERVAL_SECONDS = 1, 600
_MIN_ORPHAN_AGE_SECONDS = 3600  # the row of a newer file may not be committed yet
_BATCH_SIZE = 200

log = logging.getLogger(__name__)


def run_maintenance_loop(desk: Desk, stop_event: threading.Event) -> None:
    """Run the jobs until `stop_event` is set. Of all workers, only the lock's holder runs them."""
    lock, next_cleanup_time = desk.create_lock("upkeep"), 0.0
    while not stop_event.wait(_POLL_INTERVAL_SECONDS):
        try:
            if not lock.is_locked:
                lock.acquire(blocking=False)
            rescore_open_submissions(desk, stop_event)
            if model_versions.is_retraining_due(desk):
                _retrain_in_subprocess(desk, stop_event)
            if time.monotonic() > next_cleanup_time:
                delete_expired_data(desk)
                next_cleanup_time = time.monotonic() + _CLEANUP_INTERVAL_SECONDS
        except Timeout:
            continue
        except Exception:  # for example, a temporary database outage
            log.exception("Desk maintenance failed, and will be retried in 30 seconds.")
            stop_event.wait(30)


def _retrain_in_subprocess(desk: Desk, stop_event: threading.Event) -> None:
    """Retrain in a child process, so that running out of memory does not kill the server."""
    with desk.create_lock("retraining").acquire(blocking=False):
        started_at = get_utc_now()
    command = [sys.executable, "-P", "-m", "classmark", "desk", "retrain", str(desk.directory)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) as process:
        while process.poll() is None:
            if stop_event.wait(0.1):
                return process.terminate()
    if process.returncode:
        outcome = "Retraining failed, so the model in use stays. The server's log has the cause."
        model_versions.record_outcome(desk, outcome, started_at)


def rescore_open_submissions(desk: Desk, stop_event: threading.Event) -> None:
    """Update open papers' predictions if the active version changed, until `stop_event` is set."""
    if (progress := desk.get_progress()).active_version_id == progress.scored_version_id:
        return
    version_id, predictor = desk.get_active_model()
    is_open, last_id = papers.c.state == "open", 0
    query = sql.select(papers.c.id, contents.c.text).join(contents).order_by(papers.c.id)
    query = query.where(is_open, papers.c.version_id != version_id).limit(_BATCH_SIZE)
    update = papers.update().where(papers.c.id == sql.bindparam("paper_id"), is_open)
    while rows := desk.database.fetch_all(query.where(papers.c.id > last_id)):
        if stop_event.is_set():
            return
        records = predictor.predict_records(predictor.read_texts([row.text for row in rows]))
        parameters = [
            build_prediction_values(record, version_id) | {"paper_id": row.id}
            for row, record in zip(rows, records, strict=True)
        ]
        with desk.database.begin_write() as connection:
            connection.execute(update, parameters)
        last_id = rows[-1].id
    desk.database.execute(tables.progress.update().values(scored_version_id=version_id))


def delete_expired_data(desk: Desk) -> None:
    """Delete `desk`'s expired drafts, sessions and attempts, and files that no row references."""
    now = get_utc_now()
    with desk.database.begin_write() as connection:
        connection.execute(drafts.delete().where(drafts.c.received_at < now - _DRAFT_LIFETIME))
        for table in (tables.sessions, tables.attempts):
            connection.execute(table.delete().where(table.c.expires_at < now))
    with desk.create_lock("files").acquire(blocking=False):
        queries = (sql.select(table.c.file) for table in (papers, drafts, tables.versions))
        referenced_names = {row.file for row in desk.database.fetch_all(sql.union_all(*queries))}
        cutoff_time = time.time() - _MIN_ORPHAN_AGE_SECONDS
        for path in (*desk.files_directory.iterdir(), *desk.models_directory.iterdir()):
            with suppress(FileNotFoundError):
                if path.name not in referenced_names and path.stat().st_mtime < cutoff_time:
                    path.unlink()
