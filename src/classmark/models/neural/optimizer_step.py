"""Mixed-precision optimizer steps, and the state that they update."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from classmark.core.errors import DataError
from classmark.models.neural.batching import TokenizedDataset
from classmark.models.neural.cuda_graphs import GraphedFunction
from classmark.models.neural.device import Hardware
from classmark.models.neural.statistics import Statistics, StatisticsAccumulator


class Trainer:
    """Runs a network in the hardware's dtype, and optimizes float32 master weights.

    In float32, small updates are not rounded to zero. This is 20% faster than `torch.autocast`.
    """

    def __init__(
        self,
        network: nn.Module,
        peak_rates: Sequence[tuple[nn.Module, float]],
        optimizer: str,
        hardware: Hardware,
        multi_label: bool,
        adam_epsilon: float = 1e-8,
    ) -> None:
        """`peak_rates` pairs each module of `network` with its maximum learning rate."""
        self.network, self._device = network.to(hardware.device), hardware.device
        self._multi_label = multi_label
        self._float32_data = [parameter.data for parameter in network.parameters()]
        self._parameters: list[nn.Parameter] = []
        self._masters: list[torch.Tensor] = []
        is_cuda, groups = self._device.type == "cuda", []
        for module, peak_rate in peak_rates:
            trainable = [parameter for parameter in module.parameters() if parameter.requires_grad]
            masters = [parameter.detach() for parameter in trainable]
            self._parameters += trainable
            self._masters += masters
            rate = torch.zeros((), device=self._device if is_cuda else "cpu")  # graphs read it
            groups.append({"params": masters, "lr": rate, "peak_rate": peak_rate})
        for parameter in network.parameters():
            parameter.data = parameter.data.to(hardware.dtype)
        self._optimizer = (
            torch.optim.SGD(groups, fused=True)
            if optimizer == "sgd"
            else torch.optim.AdamW(groups, eps=adam_epsilon, fused=True)
        )
        self._gradients = self._allocate_optimizer_state()
        self._statistics = StatisticsAccumulator(self._device)
        self._graphed_step = GraphedFunction(self._device) if is_cuda else None
        self._max_pass_tokens = math.inf
        """Batches with more padded tokens are split, and their gradients are accumulated."""

    def train_batch(
        self, dataset: TokenizedDataset, rows: np.ndarray, rate_factor: float
    ) -> Statistics:
        """Take one step on `rows` at `rate_factor` times the peak learning rates.

        Returns the statistics of the epoch so far, which on CUDA lag by one step.
        """
        for group in self._optimizer.param_groups:
            group["lr"].fill_(group["peak_rate"] * rate_factor)
        batch = dataset.collate_batch(rows, pads_to_bucket=self._graphed_step is not None)
        while not self._try_step(batch):
            if self._graphed_step:  # releases the memory of the graphs
                self._graphed_step = GraphedFunction(self._device)
                torch.cuda.empty_cache()
        return _validate_statistics(self._statistics.read_recent())

    def seed_dropout(self, seed: int) -> None:
        """Set the `seed` of the device's random generator.

        `torch.manual_seed` formats a stack trace for each unused backend, which takes 0.7 ms.
        """
        if self._device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.get_device_module(self._device).manual_seed(seed)

    def finish_epoch(self) -> Statistics:
        """Return the statistics of every step since the previous call."""
        return _validate_statistics(self._statistics.pop_totals())

    @torch.no_grad()
    def evaluate_dataset(self, dataset: TokenizedDataset, batch_size: int) -> Statistics:
        """Return the statistics of `dataset`, without training."""
        self.network.eval()
        sums = []
        for rows in dataset.sort_batches(batch_size):
            batch = [tensor.to(self._device) for tensor in dataset.collate_batch(rows)]
            sums += [self._compute_sums(*part) for part in self._split_batch(batch)]
        self.network.train()
        loss, correct_count = torch.stack(sums).cpu().double().sum(dim=0).tolist()
        return Statistics(loss, correct_count, len(dataset))

    def get_state(self) -> list[torch.Tensor]:
        """Return the master weights, the optimizer state and the statistics of the epoch."""
        moments = [value for state in self._optimizer.state.values() for value in state.values()]
        return [*self._masters, *moments, self._statistics.totals]

    def load_state(self, state: list[torch.Tensor]) -> None:
        """Restore a `state` that `get_state` returned on any device."""
        for tensor, saved in zip(self.get_state(), state, strict=True):
            tensor.copy_(saved)
        self._copy_master_weights()

    def finalize_network(self) -> None:
        """Move the network to the CPU in evaluation mode, with its float32 weights."""
        for parameter, data in zip(self.network.parameters(), self._float32_data, strict=True):
            parameter.data = data
        self.network.cpu().eval()

    def _allocate_optimizer_state(self) -> list[torch.Tensor]:
        """Take a step that changes nothing, so that later steps allocate nothing that persists.

        Returns the gradients of the master weights.
        """
        gradients = [torch.zeros_like(master) for master in self._masters]
        for master, gradient in zip(self._masters, gradients, strict=True):
            master.grad = gradient
        self._optimizer.step()
        for state in self._optimizer.state.values():
            state["step"].zero_()
        return gradients

    def _try_step(self, batch: list[torch.Tensor]) -> bool:
        """Take a step on `batch`; if memory runs out, halve the size of a pass and return False."""
        try:
            if self._graphed_step:
                self._graphed_step.run(self._take_step, batch)
            else:
                self._take_step(*(tensor.to(self._device) for tensor in batch))
        except torch.OutOfMemoryError:
            tokens = self._split_batch(batch)[0][0]
            if len(tokens) == 1:
                raise
            self._max_pass_tokens = tokens.numel() // 2
            return False
        return True

    def _take_step(self, *batch: torch.Tensor) -> None:
        """Update the weights and the statistics from `batch`, without a host synchronization."""
        row_count, part_sums = len(batch[0]), []
        for index, part in enumerate(self._split_batch(batch)):
            sums = self._compute_sums(*part)
            gradients = torch.autograd.grad(sums[0] / row_count, self._parameters)
            accumulate = torch._foreach_add_ if index else torch._foreach_copy_
            accumulate(self._gradients, gradients)
            part_sums.append(sums.detach())
        norm = nn.utils.clip_grad_norm_(self._masters, 1.0, foreach=self._device.type != "mps")
        sums = torch.stack(part_sums).sum(dim=0)
        statistics = torch.stack((*sums, torch.full_like(norm, row_count), norm))
        for group in self._optimizer.param_groups:  # torch raises or warns unless this matches
            group["capturable"] = norm.is_cuda and torch.cuda.is_current_stream_capturing()
        self._optimizer.step()
        self._copy_master_weights()
        self._statistics.totals += statistics

    def _split_batch(self, batch: Sequence[torch.Tensor]) -> list[tuple[torch.Tensor, ...]]:
        row_count, length = batch[0].shape
        size = int(max(min(row_count, self._max_pass_tokens / length), 1))
        return list(zip(*(tensor.split(size) for tensor in batch), strict=True))

    def _copy_master_weights(self) -> None:
        torch._foreach_copy_([parameter.data for parameter in self._parameters], self._masters)

    def _compute_sums(
        self, tokens: torch.Tensor, mask: torch.Tensor, y_true: torch.Tensor
    ) -> torch.Tensor:
        """Return the total loss and the correct row count of a batch."""
        logits = self.network(tokens, mask).float()
        if self._multi_label:
            loss = functional.binary_cross_entropy_with_logits(logits, y_true, reduction="sum")
            is_correct = ((logits > 0) == y_true).all(dim=1)
        else:
            loss = functional.cross_entropy(logits, y_true, reduction="sum")
            is_correct = logits.argmax(dim=1) == y_true.argmax(dim=1)
        return torch.stack((loss, is_correct.sum(dtype=torch.float32)))


def _validate_statistics(statistics: Statistics) -> Statistics:
    if not math.isfinite(statistics.gradient_norm):
        raise DataError("Training diverged. Lower the setting learning_rate.")
    return statistics
