"""The background thread that owns the learner, and publishes snapshots of its results."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from classmark.core.data.label_index import ClassEntry
from classmark.core.errors import ClassmarkError, DataError, UnavailableError
from classmark.workflows.labelling.project.project import Project
from classmark.workflows.labelling.session.learner import ProjectLearner, Suggestions

Result = TypeVar("Result")

_QUEUE_LENGTH, _SUSPECT_COUNT = 20, 30
_EMBEDDING_SLICE_SECONDS = 0.5
_IDLE_SECONDS = 0.25

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    """The learner's latest results. They may be a few labels behind the project."""

    queue: Sequence[str] = ()
    """The keys of the rows to label next."""
    suggestions: Mapping[str, Suggestions] = field(default_factory=dict)
    classes: Mapping[str, ClassEntry] | None = None
    """The classes for which `suggestions` were computed."""
    quality: Mapping[str, Any] | None = None
    suspects: Sequence[tuple[str, str, float]] = ()
    quality_revision: int = -1
    """The project's revision for which `quality` and `suspects` were computed."""
    ok_share: float | None = None
    embedded_fraction: float = 0.0
    discovery_fraction: float = 0.0
    """The embedded fraction of the rows that `propose_classes` needs."""
    error: str | None = None


class _Throttle:
    """Limits a repeated task to about `time_share` of the thread's time."""

    def __init__(self, time_share: float) -> None:
        self._time_share, self._next_time = time_share, 0.0
        self._last_inputs: object = None

    def is_due(self, inputs: object) -> bool:
        return inputs != self._last_inputs and time.monotonic() >= self._next_time

    @contextmanager
    def record_run(self, inputs: object) -> Iterator[None]:
        start_time = time.monotonic()
        yield
        self._next_time = start_time + (time.monotonic() - start_time) / self._time_share
        self._last_inputs = inputs


class _Throttles:
    """The time share of each repeated task. Embedding gets the rest, for as long as it needs."""

    def __init__(self) -> None:
        self.queue, self.queue_after_embedding = _Throttle(0.5), _Throttle(0.15)
        self.quality, self.ok_share, self.embedding = _Throttle(0.2), _Throttle(0.1), _Throttle(1)


def describe_error(error: BaseException) -> str:
    """Return the message of `error` for the page, and log the traceback of an unexpected one."""
    if isinstance(error, ClassmarkError | UnavailableError | OSError):
        return str(error)
    log.error("Error: %r", error, exc_info=error)
    return f"{type(error).__name__}: {error}"


class LearnerWorker:
    """Runs the learner of `project`, with `seed` and on `threads` threads, until `stop`."""

    def __init__(self, project: Project, seed: int, threads: int | None) -> None:
        self.snapshot = Snapshot()
        self.current_key: str | None = None
        """The row on screen, which gets suggestions but is left out of the queue."""
        self.is_embedding_paused = False
        self._project, self._seed, self._threads = project, seed, threads
        self._learner: ProjectLearner | None = None
        self._throttles = _Throttles()
        self._jobs: deque[tuple[Callable[[ProjectLearner], Any], Future[Any]]] = deque()
        self._wake_event, self._published = threading.Event(), threading.Condition()
        self._is_stopped = self._should_retry = False
        self._thread = threading.Thread(target=self._run_loop, name="learner", daemon=True)
        self._thread.start()

    def notify(self) -> None:
        """Wake the thread after a change to the project."""
        self._wake_event.set()

    def retry(self) -> None:
        """Resume after the failure in `snapshot.error`."""
        self._should_retry = True
        self.notify()

    def submit(self, function: Callable[[ProjectLearner], Result]) -> Future[Result]:
        """Return the future result of `function` on the learner, with all labels so far."""
        self._jobs.append((function, future := Future[Result]()))
        self.notify()
        return future

    def wait_for_suggestions(self, timeout_seconds: float) -> None:
        """Block until the snapshot has the current classes or an error, or `timeout_seconds`."""
        self._wait_until(lambda x: x.classes is self._project.state.classes, timeout_seconds)

    def wait_for_row(self, key: str, timeout_seconds: float) -> None:
        """Block until the row `key` has suggestions, an error occurs, or `timeout_seconds`."""
        self._wait_until(lambda x: key in x.suggestions, timeout_seconds)

    def wait_for_embedding(self, timeout_seconds: float) -> bool:
        """Return whether embedding ended or failed within `timeout_seconds`."""
        return self._wait_until(lambda x: x.embedded_fraction == 1, timeout_seconds)

    def _wait_until(self, predicate: Callable[[Snapshot], bool], timeout_seconds: float) -> bool:
        with self._published:
            return self._published.wait_for(
                lambda: bool(self.snapshot.error) or predicate(self.snapshot), timeout_seconds
            )

    def stop(self, timeout_seconds: float) -> None:
        """End the thread, waiting up to `timeout_seconds` for its current step."""
        self._is_stopped = True
        self.notify()
        self._thread.join(timeout_seconds)

    def _publish(self, **changes: Any) -> None:
        with self._published:
            self.snapshot = replace(self.snapshot, **changes)
            self._published.notify_all()

    def _run_loop(self) -> None:
        while not self._is_stopped:
            self._wake_event.clear()
            if self._should_retry:
                self._should_retry = False
                self._publish(error=None)
            try:
                if not self._learner and not self.snapshot.error:
                    self._learner = ProjectLearner(self._project, self._seed, self._threads)
                    self._throttles = _Throttles()
                    self._publish(embedded_fraction=0.0, discovery_fraction=0.0)
                if learner := self._learner:
                    self._refresh_queue(learner)
                    self._run_jobs()
                    self._refresh_estimates(learner)
                    self._embed_rows(learner)
            except Exception as error:  # labelling goes on, and a retry replays the history
                self._learner = None
                self._publish(queue=(), suggestions={}, error=describe_error(error))
            self._run_jobs()
            if not self._can_embed or self.snapshot.embedded_fraction == 1:
                self._wake_event.wait(_IDLE_SECONDS)

    @property
    def _can_embed(self) -> bool:
        return not (self.is_embedding_paused or self.snapshot.error)

    def _refresh_queue(self, learner: ProjectLearner) -> None:
        learner.apply_changes()
        key, fraction = self.current_key, self.snapshot.embedded_fraction
        after_label, after_embedding = self._throttles.queue, self._throttles.queue_after_embedding
        position = (learner.revision, key)
        if after_label.is_due(position) or after_embedding.is_due(fraction):
            with after_label.record_run(position), after_embedding.record_run(fraction):
                queue = learner.query_keys(_QUEUE_LENGTH, key)
                suggestions = learner.suggest_labels([*queue, key] if key else queue)
            self._publish(queue=queue, suggestions=suggestions, classes=learner.classes)

    def _refresh_estimates(self, learner: ProjectLearner) -> None:
        revision, fraction = learner.revision, self.snapshot.embedded_fraction
        if self._throttles.quality.is_due((revision, fraction)):
            with self._throttles.quality.record_run((revision, fraction)):
                quality = learner.estimate_quality() | {"has_all_vectors": fraction == 1}
                suspects = learner.find_suspect_labels(_SUSPECT_COUNT)
            self._publish(quality=quality, suspects=suspects, quality_revision=revision)
        # Training would first embed every remaining row, and so hold up the queue.
        elif fraction == 1 and self._can_embed and self._throttles.ok_share.is_due(revision):
            with self._throttles.ok_share.record_run(revision):
                self._publish(ok_share=learner.measure_ok_share())

    def _embed_rows(self, learner: ProjectLearner) -> None:
        """Embed for one time slice. This goes on at 100%, since a label may add a row to embed."""
        inputs = (learner.revision, self.snapshot.embedded_fraction)
        if not self._can_embed or (inputs[1] == 1 and not self._throttles.embedding.is_due(inputs)):
            return
        try:
            with self._throttles.embedding.record_run(inputs):
                fraction = learner.embed_next(_EMBEDDING_SLICE_SECONDS)
        except (ClassmarkError, UnavailableError) as error:  # the learner works on without vectors
            return self._publish(error=describe_error(error))
        discovery_fraction = min(1, fraction / learner.discovery_share)
        self._publish(embedded_fraction=fraction, discovery_fraction=discovery_fraction)

    def _run_jobs(self) -> None:
        while self._jobs:
            function, future = self._jobs.popleft()
            try:
                if not self._learner:
                    raise DataError(f"The model is unavailable: {self.snapshot.error}")
                self._learner.apply_changes()
                future.set_result(function(self._learner))
            except Exception as error:
                future.set_exception(DataError(describe_error(error)))
