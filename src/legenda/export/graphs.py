"""A captioner's ONNX graphs, traced from the code that trains it and searches with it."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from legenda.captioner.decoding.decoder import FastDecoder
from legenda.captioner.decoding.layouts import KeyValues
from legenda.captioner.encoder import Encoder

OPSET = 20  # the first with GELU as one operator


class Prefixes:
    """A layout for export: one new token for each distinct prefix of each image's captions.

    Nothing is written in place, which ONNX can't express. Each block's cache comes in and goes
    out as [prefixes, keys and values, heads, length, head width].
    """

    def __init__(
        self, tokens: Tensor, positions: Tensor, parents: Tensor, grid: Tensor, cells: Tensor
    ) -> None:
        self.tokens, self.positions, self.parents = tokens, positions, parents
        self.grid = grid  # [images, width]: each image's prefixes, padded with any other
        self.cells = cells  # [prefixes]: where each lies in the flattened grid
        self.caches: list[Tensor] = []

    def attend_text(self, memory: KeyValues, qkv: Tensor, p: float) -> Tensor:
        assert memory.cache is not None
        heads, head = map(int, memory.keys.shape[1:3])
        parts = qkv.view(-1, 3, heads, 1, head)
        cache = torch.cat([memory.cache.index_select(0, self.parents), parts[:, 1:]], 3)
        self.caches.append(cache)
        scores = parts[:, 0] * head**-0.5 @ cache[:, 0].transpose(2, 3)
        return (scores.softmax(3) @ cache[:, 1]).view(-1, heads * head)

    def attend_image(self, memory: KeyValues, query: Tensor, p: float) -> Tensor:
        heads, head = map(int, memory.keys.shape[1:3])
        rows = (query * head**-0.5).view(-1, heads, head)[self.grid].transpose(1, 2)
        attended = ((rows @ memory.keys).softmax(3) @ memory.values).transpose(1, 2)
        return attended.reshape(-1, heads * head).index_select(0, self.cells)


class _Function(nn.Module):
    """The exporter takes a module, and finds the weights among its children."""

    def __init__(self, function: Callable[..., Any], owner: nn.Module) -> None:
        super().__init__()
        self.forward, self.owner = function, owner


@torch.no_grad()
def _trace(
    function: Callable[..., Any],
    owner: nn.Module,
    inputs: dict[str, Tensor],
    outputs: Sequence[str],
    varying_axes: dict[str, list[int]] | None = None,
) -> onnx.ModelProto:
    file = io.BytesIO()
    # The TorchScript exporter takes seconds where the newer one takes minutes. It warns of each
    # size that it fixes, and the export's own check shows whether any of those matters.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Function(function, owner).eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=varying_axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def encoder_graph(encoder: Encoder, pixels: Tensor) -> onnx.ModelProto:
    """One image's bytes to its features. A CPU gains nothing from a batch of images."""
    return _trace(encoder.__call__, encoder.model, {"pixels": pixels}, ["features"])


def pooling_graph(encoder: Encoder, features: Tensor) -> onnx.ModelProto:
    """One image's features to the vector that finds its neighbours."""
    return _trace(encoder.pooled, encoder.model, {"features": features}, ["pooled"])


def _transposed_memory(decoder: FastDecoder, features: Tensor) -> list[Tensor]:
    """Each block's keys, then its values. The keys are transposed once, not at every step."""
    return [x for k, v, _ in decoder.image_memory(features) for x in (k.transpose(2, 3), v)]


def _memory_names(decoder: FastDecoder) -> list[str]:
    blocks = range(decoder.model.decoder.config.num_hidden_layers)
    return [f"{part}_{block}" for block in blocks for part in ("keys", "values")]


def memory_graph(decoder: FastDecoder, features: Tensor) -> onnx.ModelProto:
    """One image's features to every block's keys and values of it."""
    return _trace(
        lambda features: _transposed_memory(decoder, features),
        decoder.model,
        {"features": features},
        _memory_names(decoder),
    )


@torch.no_grad()
def step_graph(decoder: FastDecoder, features: Tensor) -> onnx.ModelProto:
    """The logits of the token that follows each prefix."""
    blocks, head = decoder.blocks(), decoder.head(1)
    memory = dict(zip(_memory_names(decoder), _transposed_memory(decoder, features), strict=True))
    _, heads, width, _ = memory["keys_0"].shape
    caches = {f"cache_{i}": torch.zeros(1, 2, heads, 1, width) for i in range(len(blocks))}
    layout = {
        name: torch.zeros((1, 1) if name == "grid" else 1, dtype=torch.long)
        for name in ("tokens", "positions", "parents", "grid", "cells")
    }

    def step(*inputs: Tensor) -> list[Tensor]:
        prefixes = Prefixes(*inputs[: len(layout)])
        image, text = inputs[len(layout) : -len(caches)], inputs[-len(caches) :]
        x = decoder.forward(blocks, list(map(KeyValues, image[::2], image[1::2], text)), prefixes)
        return [linear(decoder.finish(x), *head), *prefixes.caches]

    inputs, longer = layout | memory | caches, [f"next_{name}" for name in caches]
    axes = {name: [0] for name in [*inputs, "logits"]} | {"grid": [0, 1]}
    axes |= {name: [0, 3] for name in [*caches, *longer]}
    return _trace(step, decoder.model, inputs, ["logits", *longer], axes)
