"""The training loop of every neural family."""

import logging
import math
from dataclasses import asdict, dataclass, field

import numpy as np
import torch

from classmark.core.runtime.deadline import CLOCK, Deadline
from classmark.core.runtime.progress import ProgressReporter
from classmark.models.neural.batching import TokenizedDataset
from classmark.models.neural.checkpointing import TrainingCheckpoint
from classmark.models.neural.optimizer_step import Trainer
from classmark.models.neural.statistics import Statistics

_WARMUP = 0.08  # the learning rate rises over this fraction of the run, then decays to 0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingPlan:
    """The hyperparameters of a training run. Its `repr` is part of the checkpoint key."""

    name: str
    epoch_count: int
    batch_size: int
    seed: int
    description: str
    """Everything else that determines the run, besides the data and the initial weights."""


@dataclass
class TrainingProgress:
    """The resumable state of the training loop."""

    step_count: int = 0
    fraction: float = 0.0
    """The completed fraction of the run. Under a deadline, it may exceed the fraction of steps."""
    curve: list[dict[str, float]] = field(default_factory=list)
    """For each `epoch`, the loss and accuracy on the training and the held-out rows."""


def run_training_loop(
    trainer: Trainer,
    dataset: TokenizedDataset,
    held_out: TokenizedDataset,
    plan: TrainingPlan,
    deadline: Deadline,
) -> TrainingProgress:
    """Train on `dataset` according to `plan`, resuming from a checkpoint if there is one.

    `held_out` is evaluated after each epoch. If `deadline` does not allow every step, the learning
    rate schedule is compressed so that it still decays to 0. Returns the final progress.
    """
    checkpoint, progress = _open_checkpoint(trainer, dataset, plan), TrainingProgress()
    if state := checkpoint.load_state():
        trainer.load_state(state["trainer"])
        progress = TrainingProgress(**state["progress"])
        log.warning("%s: resuming from a checkpoint at %.0f%%.", plan.name, 100 * progress.fraction)
    steps_per_epoch = math.ceil(len(dataset) / plan.batch_size)
    total_steps = plan.epoch_count * steps_per_epoch
    start_time, start_fraction = CLOCK.now(), progress.fraction
    min_fraction_per_second = (1 - start_fraction) / max(deadline.remaining_seconds, 1e-9)
    trainer.network.train()
    with ProgressReporter("rows") as reporter:
        reporter.skip(progress.step_count * len(dataset) // steps_per_epoch)
        while progress.fraction < 1:
            epoch, first_step = divmod(progress.step_count, steps_per_epoch)
            rng = np.random.default_rng([plan.seed, epoch])
            batches = dataset.shuffle_batches(plan.batch_size, rng)
            seeds = rng.random(steps_per_epoch)
            for rows, seed in zip(batches[first_step:], seeds[first_step:], strict=True):
                checkpoint.save_if_due(
                    lambda: {"trainer": trainer.get_state(), "progress": asdict(progress)}
                )
                trainer.seed_dropout(int(seed * 2**32))  # a resumed run gets the same masks
                midpoint = min(progress.fraction + 0.5 / total_steps, 1)
                rate_factor = min(midpoint / _WARMUP, (1 - midpoint) / (1 - _WARMUP))
                statistics = trainer.train_batch(dataset, rows, rate_factor)
                progress.step_count += 1
                by_time = start_fraction + (CLOCK.now() - start_time) * min_fraction_per_second
                progress.fraction = max(
                    progress.fraction, progress.step_count / total_steps, by_time
                )
                mean_loss = statistics.loss / max(statistics.row_count, 1)
                detail = f"{plan.name}: epoch {epoch + 1}, loss {mean_loss:.3f}."
                reporter.advance(len(rows), detail, progress.fraction)
                if progress.fraction >= 1:
                    break
            metrics = _compute_metrics("training", trainer.finish_epoch())
            if len(held_out):
                statistics = trainer.evaluate_dataset(held_out, plan.batch_size)
                metrics |= _compute_metrics("held_out", statistics)
            progress.curve.append(
                {"epoch": round(progress.step_count / steps_per_epoch, 2), **metrics}
            )
    trainer.finalize_network()
    checkpoint.delete_file()
    return progress


def _open_checkpoint(
    trainer: Trainer, dataset: TokenizedDataset, plan: TrainingPlan
) -> TrainingCheckpoint:
    """Return the checkpoint keyed by `plan`, `dataset` and a sample of the initial weights."""
    samples = [parameter.detach().flatten()[::997] for parameter in trainer.network.parameters()]
    arrays = [np.concatenate(dataset.tokens), dataset.lengths, dataset.targets.matrix]
    arrays.append(torch.cat(samples).float().cpu().numpy())
    state_bytes = sum(tensor.nbytes for tensor in trainer.get_state())
    return TrainingCheckpoint(repr(plan), arrays, state_bytes)


def _compute_metrics(split: str, statistics: Statistics) -> dict[str, float]:
    loss, correct_count, row_count, _ = statistics
    return {f"{split}_loss": loss / row_count, f"{split}_accuracy": correct_count / row_count}
