"""One step of training: a batch's gradients, then the update. A GPU runs it as a CUDA graph."""

from collections import deque
from collections.abc import Iterator, Sequence
from types import MethodType

import torch
from torch import Tensor
from transformers.modeling_layers import GradientCheckpointingLayer

from legenda.captioner.decoding.layouts import Captions, Packed, PaddedShape, lengths_of, rows_at
from legenda.captioner.fast.compiling import compilable, compiling, has_triton
from legenda.captioner.fast.graphs import GraphCache, pad_rows, to_device
from legenda.captioner.joining import JOINING
from legenda.captioner.model import Captioner
from legenda.captioner.settings import Recipe
from legenda.captioner.train.distributed import SINGLE_PROCESS, ProcessGroup
from legenda.captioner.train.optimiser import Optimiser, ParamGroup
from legenda.core.loading import DTYPES, training_precision

# Images seen, times parameters: at the paper's size, 100,000 images repay a minute of compiling.
WORK_THAT_REPAYS_COMPILING = 100_000 * 170e6


def _param_groups(captioner: Captioner, recipe: Recipe) -> list[ParamGroup]:
    groups: dict[tuple[float, float], ParamGroup] = {}
    for name, weight in captioner.model.named_parameters():
        if weight.requires_grad:
            rate = recipe.cross_attention_rate if any(part in name for part in JOINING) else 1.0
            key = rate, recipe.weight_decay if weight.ndim > 1 else 0.0
            groups.setdefault(key, ParamGroup([], *key)).weights.append(weight)
    return list(groups.values())


class TrainStep:
    """A captioner with its optimiser."""

    def __init__(
        self,
        captioner: Captioner,
        recipe: Recipe,
        epoch_steps: int = 1,
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self.captioner, self.recipe, self.group = captioner, recipe, group
        captioner.model.encoder.requires_grad_(not recipe.freeze_encoder)
        average_steps = recipe.average_epochs * epoch_steps
        self.precision = training_precision(recipe.precision)
        self.optimiser = Optimiser(
            _param_groups(captioner, recipe), DTYPES[self.precision], average_steps
        )
        self.shape: PaddedShape | None = None
        self.compiles = False
        self._graphs = GraphCache(captioner.model)
        self._queued: deque[torch.Event] = deque()

    def prepare(self, lengths: Sequence[Sequence[int]], epochs: float) -> None:
        """On a GPU, fix the shapes for captions of these lengths, and decide whether to compile."""
        captioner = self.captioner
        if not captioner.decoder_uses_graphs:
            return
        self.shape = PaddedShape.for_batches(
            lengths, -(-self.recipe.batch_images // self.group.size)
        )
        work = epochs * len(lengths) * len(self.optimiser.working) / self.group.size
        long = work >= WORK_THAT_REPAYS_COMPILING and not self.recipe.freeze_encoder
        self.compiles = long and captioner.uses_graphs and has_triton(captioner.device)
        if self.compiles and not captioner.encoder.is_swin:
            layers = captioner.model.encoder.modules()
            blocks = [layer for layer in layers if isinstance(layer, GradientCheckpointingLayer)]
            forward = compilable(type(blocks[0]).forward)
            for block in blocks:
                block.forward = MethodType(forward, block)

    def _micro_batches(self, captions: Captions) -> Iterator[slice]:
        """Parts of the batch that fit the padded shape or, for an encoder on a CPU, its cache."""
        in_cache = self.captioner.device.type == "cpu" and not self.recipe.freeze_encoder
        images = self.captioner.encoder.batch_size if in_cache else len(captions)
        shape, start, tokens = self.shape, 0, 0
        for index, count in enumerate(map(sum, lengths_of(captions))):
            full = shape and (index - start == shape.images or tokens + count > shape.tokens)
            if full or index - start == images:
                yield slice(start, index)
                start, tokens = index, 0
            tokens += count
        yield slice(start, None)

    def _forward_backward(self, inputs: Tensor, captions: Packed, add: bool) -> Iterator[Tensor]:
        captioner, recipe = self.captioner, self.recipe
        features = inputs if recipe.freeze_encoder else captioner.encoder(inputs)
        if recipe.drop_patches:
            kept = max(round(features.shape[1] * (1 - recipe.drop_patches)), 1)
            chosen = torch.rand(features.shape[:2], device=features.device).topk(kept).indices
            features = rows_at(features, chosen)
        loss = captioner.loss(features, captions, recipe.label_smoothing)
        self.optimiser.backward(loss, add)
        yield loss.detach()

    def backward(self, inputs: Tensor, captions: Captions, fraction: float = 1.0) -> Tensor:
        """Find a batch's gradients, from features if the encoder is frozen, or else from pixels.

        `fraction` is this process's part of the whole batch.
        """
        device, losses = self.captioner.device, list[Tensor]()
        token_weight = fraction / sum(map(sum, lengths_of(captions)))
        for part in self._micro_batches(captions):
            rows, packed = to_device(
                (inputs[part], Packed.of(captions[part], token_weight, self.shape)), device
            )
            if self.shape:
                rows = pad_rows(rows, self.shape.images)
            work, given = self._forward_backward, (rows, packed, bool(losses))
            as_graph = self.shape and self.captioner.uses_graphs
            with compiling(self.compiles):
                [loss] = self._graphs.run(work, *given) if as_graph else work(*given)
            losses.append(loss.clone())
        self.group.all_reduce(self.optimiser.gradient)
        return sum(losses[1:], losses[0])

    def update(self, rate: float) -> None:
        with compiling(self.compiles):
            self.optimiser.update(rate)
        if self.captioner.device.type == "cuda":
            # Stay two steps ahead at most: each waiting batch holds pinned memory.
            self._queued.append(torch.cuda.current_stream().record_event())
            if len(self._queued) > 2:
                self._queued.popleft().synchronize()
