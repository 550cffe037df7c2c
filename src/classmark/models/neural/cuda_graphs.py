"""Replay a training step as a CUDA graph, because launching its kernels takes most of its time."""

import logging
from collections.abc import Callable, Sequence
from functools import cache

import torch

_Shapes = tuple[torch.Size, ...]

log = logging.getLogger(__name__)


class GraphedFunction:
    """Runs a function eagerly on the first inputs of each shape, and as a graph on later ones.

    The function must only update existing tensors in place, and must not synchronize.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._can_capture = device, True
        self._seen_shapes: set[_Shapes] = set()
        self._graphs: dict[_Shapes, tuple[torch.cuda.CUDAGraph, list[torch.Tensor]]] = {}
        self._memory_pool = torch.cuda.graph_pool_handle()  # graphs never run concurrently

    def run(self, function: Callable[..., None], inputs: Sequence[torch.Tensor]) -> None:
        """Enqueue `function`, which is the same in every call, on copies of the CPU `inputs`."""
        shapes = tuple(tensor.shape for tensor in inputs)
        stream, caller_stream = _get_stream(), torch.cuda.current_stream()
        stream.wait_stream(caller_stream)
        try:
            with torch.cuda.stream(stream):
                if shapes in self._seen_shapes and shapes not in self._graphs and self._can_capture:
                    self._capture_graph(function, inputs, shapes)
                if shapes in self._graphs:
                    graph, buffers = self._graphs[shapes]
                    for buffer, tensor in zip(buffers, inputs, strict=True):
                        buffer.copy_(tensor.pin_memory(), non_blocking=True)
                    graph.replay()
                else:  # initializes the libraries, which cannot happen during capture
                    function(*(tensor.to(self._device) for tensor in inputs))
                    self._seen_shapes.add(shapes)
        finally:
            caller_stream.wait_stream(stream)

    def _capture_graph(
        self, function: Callable[..., None], inputs: Sequence[torch.Tensor], shapes: _Shapes
    ) -> None:
        buffers = [torch.empty_like(tensor, device=self._device) for tensor in inputs]
        graph = torch.cuda.CUDAGraph()
        try:
            graph.capture_begin(self._memory_pool, capture_error_mode="thread_local")
            try:
                function(*buffers)
            finally:
                graph.capture_end()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:  # an operator does not support capture in this torch or CUDA
            log.warning("Training without CUDA graphs, which is slower: %s", error)
            self._can_capture = False
        else:
            self._graphs[shapes] = graph, buffers


@cache
def _get_stream() -> torch.cuda.Stream:
    """Return the one stream for capture. cuBLAS keeps a workspace for every stream it has used."""
    return torch.cuda.Stream()
