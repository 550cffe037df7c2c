"""Select the device and the floating-point precision for training."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch

from classmark.core.errors import UnavailableError


class Hardware(NamedTuple):
    """A torch device, with its compute dtype and throughput."""

    device: torch.device
    dtype: torch.dtype
    flops_per_second: float
    """A typical sustained rate. It is not measured, so model selection is deterministic."""

    def __str__(self) -> str:
        return f"{self.device.type} in {str(self.dtype).removeprefix('torch.')}"


def detect_hardware(threads: int) -> Hardware:
    """Return CUDA or MPS if available, and otherwise the CPU with `threads` threads."""
    if torch.cuda.is_available():
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return Hardware(torch.device("cuda"), torch.bfloat16 if has_bf16 else torch.float32, 5e12)
    if torch.backends.mps.is_available():
        return Hardware(torch.device("mps"), torch.float32, 1e12)
    capabilities, speedup = torch.cpu.get_capabilities(), threads**0.8
    if capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"):
        return Hardware(torch.device("cpu"), torch.bfloat16, 3e11 * speedup)
    return Hardware(torch.device("cpu"), torch.float32, 6e10 * speedup)


@contextmanager
def configure_torch(seed: int, threads: int) -> Iterator[None]:
    """Set torch's global `seed` and `threads`, and restore the caller's state on exit.

    Raises `UnavailableError` if the block runs out of GPU memory.
    """
    previous_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            yield
    except torch.OutOfMemoryError:
        hint = "set CUDA_VISIBLE_DEVICES= to train on the CPU"
        raise UnavailableError("it does not fit in the GPU's memory", hint) from None
    finally:
        torch.set_num_threads(previous_threads)
