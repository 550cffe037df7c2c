"""Accumulate loss and accuracy on the device, so that a step does not wait for its result."""

from typing import NamedTuple

import torch


class Statistics(NamedTuple):
    """Sums over a number of batches."""

    loss: float = 0.0
    correct_count: float = 0.0
    row_count: float = 0.0
    gradient_norm: float = 0.0


class StatisticsAccumulator:
    """The running `Statistics` of an epoch."""

    def __init__(self, device: torch.device) -> None:
        dtype = torch.float32 if device.type == "mps" else torch.float64  # MPS has no float64
        self.totals = torch.zeros(len(Statistics._fields), dtype=dtype, device=device)
        self._pending: tuple[torch.Tensor, torch.cuda.Event] | None = None

    def read_recent(self) -> Statistics:
        """Return the totals; on CUDA, those at the previous call.

        The host then stays one step ahead: the GPU is never idle, and the clock stays accurate.
        """
        if not self.totals.is_cuda:
            return Statistics(*self.totals.tolist())
        previous, event = self._pending, torch.cuda.Event()
        self._pending = self.totals.to("cpu", non_blocking=True), event
        event.record()
        if previous is None:
            return Statistics()
        previous[1].synchronize()
        return Statistics(*previous[0].tolist())

    def pop_totals(self) -> Statistics:
        """Wait for every step, return the totals, and reset them."""
        statistics = Statistics(*self.totals.tolist())
        self.totals.zero_()
        return statistics
