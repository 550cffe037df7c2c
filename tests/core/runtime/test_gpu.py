import os
import sys

import pytest
import torch
from support.devices import requires_cuda
from support.samples import run_python

from classmark.core.runtime import gpu
from classmark.features.encoders import loading

ENCODE_PROGRAM = """
import sys
from classmark.core.runtime import gpu
from classmark.features.encoders import loading
encoder = loading.load_encoder(sys.argv[1])
encoder.encode(["one line"], 1)
print("torch" in sys.modules, gpu.prepare_gpu(lambda: 1e20), "torch" in sys.modules)
"""


@pytest.fixture
def operations_to_start(monkeypatch):
    """Simulate a GPU that has not started; return the operation count that repays its start."""
    state = gpu._GpuState()
    monkeypatch.setattr(gpu, "_get_state", lambda: state)
    monkeypatch.setattr(gpu, "_is_cuda_installed", lambda: True)
    monkeypatch.setattr(gpu, "_start_device", lambda: torch.device("cpu"))
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    return gpu._START_SECONDS / gpu._estimate_cpu_seconds(1)


def test_gpu_starts_once_accumulated_work_repays_it(operations_to_start):
    results = [gpu.run_on_gpu(str, lambda: 0.3 * operations_to_start) for _ in range(4)]
    assert results == [None, None, None, "cpu"]
    assert gpu.run_on_gpu(str, lambda: 0) == "cpu"


def test_announced_job_starts_the_gpu_unless_it_is_short(operations_to_start):
    assert not gpu.prepare_gpu(lambda: 0.9 * operations_to_start)
    assert not gpu.prepare_gpu(lambda: 9 * operations_to_start, max_seconds=1)
    assert gpu.prepare_gpu(lambda: 1.1 * operations_to_start)


def test_gpu_error_moves_all_later_work_to_the_cpu(operations_to_start):
    def multiply_mismatched(device):
        return torch.ones(2, device=device) @ torch.ones(3, device=device)

    assert gpu.run_on_gpu(str, lambda: operations_to_start * 2) == "cpu"
    assert gpu.run_on_gpu(multiply_mismatched, lambda: 0) is None
    assert gpu.run_on_gpu(str, lambda: operations_to_start * 2) is None


def test_running_cuda_is_used_for_any_work(operations_to_start, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    assert gpu.run_on_gpu(str, lambda: 0) == "cpu"


def test_only_large_encoder_calls_count(operations_to_start, tiny_encoder, monkeypatch):
    monkeypatch.setattr(gpu, "_START_SECONDS", 1e-12)
    encoder = loading.load_encoder(str(tiny_encoder))
    encoder.encode(["one line"] * 10, 1)
    assert gpu._get_state().device is None
    encoder.encode(["one line"] * 1000, 1)
    assert gpu._get_state().device is not None


def test_torch_is_not_imported_without_a_visible_gpu(tiny_encoder):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    process = run_python("-c", ENCODE_PROGRAM, tiny_encoder, env=environment)
    assert process.stdout.split() == ["False", "False", "False"]


@requires_cuda
def test_torch_is_imported_only_for_a_large_job(tiny_encoder):
    process = run_python("-c", ENCODE_PROGRAM, tiny_encoder)
    assert process.stdout.split() == ["False", "True", "True"]


@requires_cuda
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_process_uses_the_cpu():
    assert gpu.prepare_gpu(lambda: 1e20)
    if not (process_id := os.fork()):
        try:
            os._exit(int(gpu.prepare_gpu(lambda: 1e20)))
        finally:
            os._exit(2)
    assert os.waitpid(process_id, 0)[1] == 0
