"""CUDA graphs. At these sizes a GPU runs its kernels faster than Python can launch them."""

import gc
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

T = TypeVar("T")

KEPT = 8  # recordings


@cache
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Sent once, since a recording cannot copy from the host."""
    return torch.tensor(values, device=device)


def filled_to(rows: Tensor, count: int) -> Tensor:
    """With copies of the first row, to a shape that has been recorded."""
    spare = count - len(rows)
    return torch.cat([rows, rows[:1].expand(spare, *rows.shape[1:])]) if spare else rows


def send(values: T, device: torch.device) -> T:
    """Every tensor in `values` on the device, without waiting for the device."""

    def move(tensor: Tensor) -> Tensor:
        pinned = tensor.pin_memory() if tensor.is_cpu and device.type == "cuda" else tensor
        return pinned.to(device, non_blocking=device.type == "cuda")

    return tree_map_only(Tensor, move, values)


def until_done(steps: Iterator[tuple[Tensor, Tensor]]) -> Tensor:
    """The result at the first step that says not to go on, or on a GPU at the one after it.

    There a step's answer is read while the next one runs, so that the GPU never waits.
    """
    asked: deque[tuple[Tensor, torch.Event]] = deque()
    for found, going in steps:
        if found.is_cuda:
            answer = going.to("cpu", non_blocking=True)
            asked.append((answer, torch.cuda.current_stream().record_event()))
            if len(asked) == 1:
                continue
            going, arrival = asked.popleft()
            arrival.synchronize()
        if not going:
            break
    return found.cpu()


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def _no_collecting() -> Iterator[None]:
    """To free an old graph while another is being recorded spoils the recording."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@dataclass
class _Recording:
    inputs: list[Any]
    stages: list[tuple[torch.cuda.CUDAGraph, Any]]


class Replays:
    """Runs work plainly the first time, and from a recording when the same shapes come again.

    The work is a generator, recorded as one graph for each value that it yields, so a caller may
    stop early. It must not read a tensor's value. All recordings share their working memory, so any
    later run overwrites what this one yielded.
    """

    def __init__(self, model: nn.Module) -> None:
        self._model, self._weights = model, list(model.parameters())
        self._addresses: list[int] = []
        self._known: dict[Any, _Recording | None] = {}

    def run(self, work: Callable[..., Iterator[T]], *arguments: Any) -> Iterator[T]:
        addresses = [weight.data_ptr() for weight in self._weights]
        if addresses != self._addresses:  # a recording would read where the weights used to be
            self._addresses, self._known = addresses, {}
        leaves = tree_leaves(arguments)
        shapes = ((x.shape, x.dtype) if isinstance(x, Tensor) else x for x in leaves)
        key = (work, self._model.training, *shapes)
        if key not in self._known:
            if len(self._known) == KEPT:
                del self._known[next(iter(self._known))]
            self._known[key] = None
            yield from work(*arguments)
            return
        recording = self._known[key] = self._known.pop(key) or self._record(work, arguments)
        for kept, given in zip(recording.inputs, leaves, strict=True):
            if isinstance(given, Tensor):
                kept.copy_(given)
        for graph, output in recording.stages:
            graph.replay()
            yield output

    def _record(self, work: Callable[..., Iterator[Any]], arguments: Any) -> _Recording:
        arguments = tree_map_only(Tensor, Tensor.clone, arguments)
        recording, other = (
            _Recording(tree_leaves(arguments), []),
            next(filter(None, self._known.values()), None),
        )
        pool = other.stages[0][0].pool() if other else torch.cuda.graph_pool_handle()
        stages, marker = work(*arguments), self._weights[0].new_empty(1)
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # what the plain run used: a recording can't borrow it
        with torch.cuda.stream(_side_stream(marker.device)), _no_collecting():
            while True:
                graph = torch.cuda.CUDAGraph()
                graph.capture_begin(pool, capture_error_mode="thread_local")
                try:
                    if (output := next(stages, None)) is None:
                        marker.zero_()  # torch warns of an empty graph
                        return recording
                finally:
                    graph.capture_end()
                recording.stages.append((graph, output))
