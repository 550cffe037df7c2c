"""Run the GPU code on torch's CPU device, and on CUDA where there is a GPU."""

from contextlib import contextmanager
from unittest import mock

import pytest
import torch

from classmark.core.runtime import gpu

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=requires_cuda)]
)


@contextmanager
def use_device(name):
    """Make `run_on_gpu` use the torch device `name`, or with None, decline all work."""
    state = gpu._GpuState()
    state.device, state.has_started = name and torch.device(name), True
    with mock.patch.object(gpu, "_get_state", lambda: state):
        yield
