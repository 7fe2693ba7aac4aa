"""The training loop. `Trainer.fit` is all of it, and the methods below it are its parts."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from legenda.captioner.decoding.layouts import lengths_of
from legenda.captioner.inputs import feature_rows, pixel_rows
from legenda.captioner.model import Captioner
from legenda.captioner.parent import grow
from legenda.captioner.settings import Recipe
from legenda.captioner.train.distributed import SINGLE_PROCESS, ProcessGroup
from legenda.captioner.train.sources import SourceSplits, TokenisedSource, captions_in, joined
from legenda.captioner.train.state import (
    Progress,
    Scores,
    load_state,
    save_state,
    set_aside_if_damaged,
)
from legenda.captioner.train.step import TrainStep
from legenda.core.batching import batched
from legenda.core.errors import LegendaError
from legenda.core.records import Epoch
from legenda.data.images import ImageStore

SAVING_SHARE = 0.04  # of the time, at most, once saving the state takes over a second


def build(
    encoder: str,
    decoder: str,
    recipe: Recipe,
    sources: Sequence[SourceSplits],
    seed: int,
    parent: str = "",
) -> Captioner:
    torch.manual_seed(seed)  # the cross-attention starts from random weights
    captions = captions_in(*(split for source in sources for split in (source.train, source.text)))
    names = [source.name for source in sources]
    if parent:
        return grow(parent, recipe.max_tokens, captions, names)
    cut_to = captions if recipe.cut_vocabulary else None
    styles = names if len(names) > 1 else []
    return Captioner.join(
        encoder, decoder, recipe.max_tokens, recipe.decoder_layers, cut_to, styles
    )


def linear_schedule(step: int, steps: int, warmup: int) -> float:
    """Rises linearly to 1, and then falls linearly to zero."""
    return (step + 1) / warmup if step < warmup else (steps - step) / max(steps - warmup, 1)


class Trainer:
    def __init__(
        self,
        captioner: Captioner,
        images: ImageStore,
        sources: Sequence[SourceSplits],
        recipe: Recipe,
        seed: int,
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self.captioner, self.recipe, self.seed, self.group = captioner, recipe, seed, group
        self.sources = [
            TokenisedSource(source, captioner.vocabulary, recipe.max_tokens) for source in sources
        ]
        self.validated = [source for source in self.sources if source.val]
        self.tokens = joined({x: each.tokens[x] for x in each.train} for each in self.sources)
        ids = [*self.tokens, *(image for source in sources for image in source.val)]
        if recipe.freeze_encoder:
            self.inputs = feature_rows(captioner.encoder, images, ids, recipe.precision)
        else:
            self.inputs = pixel_rows(captioner.encoder, images, ids)
        self.epoch_steps = math.ceil(len(self.tokens) / recipe.batch_images)
        self.step = TrainStep(captioner, recipe, self.epoch_steps, group)

    def fit(
        self, state: Path | None = None, log: Callable[[str, Epoch], None] = lambda *_: None
    ) -> Progress:
        """Train. `state` is the file to resume from, and `log` gets each source's epochs."""
        optimiser, progress = self.step.optimiser, self._resume(state)
        _log_epochs(progress, 0, log)
        logged, next_save = progress.epochs, 0.0

        for epoch in range(progress.epochs + 1, self.recipe.epochs + 1):
            began = time.monotonic()
            loss = self.train_epoch(epoch)
            self._require_finite(loss, epoch)

            scores = {}
            with optimiser.using_result():
                for source in self.validated:
                    scores[source.name] = {"train_loss": loss, **self.validate(source)}
                    self._require_finite(scores[source.name]["val_loss"], epoch)
            progress.add_epoch(scores, f"val_{self.recipe.select_by}", optimiser.result)
            ended, finished = time.monotonic(), epoch == self.recipe.epochs
            progress.seconds += ended - began

            if ended < next_save and not finished:
                continue  # an epoch is logged only once it is saved, since a kill would undo it
            if state and self.group.is_main:
                save_state(state, progress, None if finished else optimiser)
                took = time.monotonic() - ended
                next_save = ended + (took / SAVING_SHARE if took > 1 else 0)
            _log_epochs(progress, logged, log)
            logged = epoch
        return progress

    def _resume(self, state: Path | None) -> Progress:
        if state and state.exists() and self.group.is_main:
            set_aside_if_damaged(state)
        self.group.barrier()
        if state and state.exists():
            return load_state(state, self.step.optimiser)
        return Progress({source.name: [] for source in self.validated})

    def train_epoch(self, epoch: int) -> float:
        """Returns the mean loss."""
        recipe, group = self.recipe, self.group
        self.step.prepare(lengths_of(list(self.tokens.values())), recipe.epochs)

        # Seeded anew each epoch, so a resumed run draws the same order and the same dropout.
        torch.manual_seed(hash((self.seed, epoch)) % 2**32)
        ids = list(self.tokens)
        order = [ids[index] for index in torch.randperm(len(ids)).tolist()]
        if not group.is_main:
            torch.manual_seed(torch.initial_seed() + group.rank)
        title = f"{'+'.join(each.name for each in self.sources)}, epoch {epoch}/{recipe.epochs}"
        batches = list(batched(order, recipe.batch_images))
        bar = tqdm(batches, title, leave=False, delay=2, mininterval=1, disable=not group.is_main)

        losses, steps = [], recipe.epochs * self.epoch_steps
        self.captioner.model.train()
        for step, batch in enumerate(bar, (epoch - 1) * self.epoch_steps):
            losses.append(self._backward(batch))
            share = linear_schedule(step, steps, recipe.warmup_steps)
            self.step.update(recipe.learning_rate * share)
        self.captioner.model.eval()
        return sum(group.all_gather(torch.stack(losses).mean().item()))

    def _backward(self, batch: Sequence[str]) -> Tensor:
        def count_tokens(images: Sequence[str]) -> int:
            return sum(len(ids) - 1 for image in images for ids in self.tokens[image])

        shard = self.group.shard(batch)
        fraction = count_tokens(shard) / count_tokens(batch)
        shard = shard or list(batch[:1])  # a process with no image must still join the all-reduce
        captions = [self.tokens[image] for image in shard]
        return self.step.backward(self.inputs[shard], captions, fraction)

    def features(self, images: Sequence[str]) -> Tensor:
        inputs = self.inputs[images]
        return inputs if self.recipe.freeze_encoder else self.captioner.features(inputs)

    def pooled(self, images: Sequence[str]) -> np.ndarray:
        return self.captioner.pooled(self.features(images))

    @torch.no_grad()
    def validate(self, source: TokenisedSource) -> Scores:
        captioner, group, images = self.captioner, self.group, list(source.val)
        loss, captions = 0.0, dict[str, str]()
        options = {"start": source.start, "beams": self.recipe.validation_beams}
        for batch in batched(group.shard(images), captioner.batch_size(**options)):
            features = []
            for part in batched(batch, 64):  # the logits of more images would fill a card
                features.append(self.features(part))
                packed = captioner.pack([source.tokens[image] for image in part])
                loss += captioner.loss(features[-1], packed).item() * len(packed.targets)
            written = captioner.describe(torch.cat(features), **options)
            captions.update(zip(batch, written, strict=True))
        for others in group.all_gather(captions):
            captions |= others
        metrics = source.validation.scores([captions[image] for image in images])
        tokens = sum(len(ids) - 1 for image in images for ids in source.tokens[image])
        scores = {f"val_{name}": value for name, value in metrics.items()}
        return {"val_loss": sum(group.all_gather(loss)) / tokens, **scores}

    def _require_finite(self, loss: float, epoch: int) -> None:
        if not math.isfinite(loss):
            raise LegendaError(
                f"the loss is not finite in epoch {epoch}. Lower learning_rate"
                f" ({self.recipe.learning_rate:g}), or add warmup_steps"
            )

    def select_best(self, progress: Progress, source: str) -> None:
        """Leave the captioner at its best epoch on this source, writing in its style."""
        self.step.optimiser.export(progress.best_weights[progress.best_epochs[source]])
        self.captioner.set_style(source)


def _log_epochs(progress: Progress, skip: int, log: Callable[[str, Epoch], None]) -> None:
    for source, curve in progress.curves.items():
        for scores in curve[skip:]:
            log(source, Epoch.model_validate(scores))
