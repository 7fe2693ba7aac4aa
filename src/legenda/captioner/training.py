"""The training loop."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from legenda.captioner.inputs import feature_rows, pixel_rows
from legenda.captioner.layouts import Captions
from legenda.captioner.model import Captioner, batched
from legenda.captioner.settings import Recipe
from legenda.data.images import ImageStore
from legenda.errors import LegendaError
from legenda.files import whole_or_nothing
from legenda.metrics.lexical import fit_frequencies, validation_scores

Split = Mapping[str, Sequence[str]]  # image id -> captions
Point = dict[str, float]

_HALF = {"bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass
class Progress:
    """What the finished epochs have come to."""

    curve: list[Point] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: list[Tensor] = field(default_factory=list)
    seconds: float = 0.0


class Learner:
    """A captioner with its optimiser: AdamW, warmed up and then falling linearly to zero."""

    def __init__(self, captioner: Captioner, recipe: Recipe, steps: int) -> None:
        self.captioner, self.recipe = captioner, recipe
        model, warmup = captioner.model, recipe.warmup_steps
        model.encoder.requires_grad_(not recipe.freeze_encoder)
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        groups = [
            {
                "params": [w for w in self.weights if w.ndim > 1],
                "weight_decay": recipe.weight_decay,
            },
            {"params": [w for w in self.weights if w.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimiser = torch.optim.AdamW(groups, recipe.learning_rate, fused=True)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimiser,
            lambda n: (n + 1) / warmup if n < warmup else (steps - n) / max(steps - warmup, 1),
        )
        self.scaler = torch.amp.GradScaler(model.device.type, enabled=recipe.precision == "fp16")

    def autocast(self) -> torch.autocast:
        half = _HALF.get(self.recipe.precision)
        return torch.autocast(self.captioner.model.device.type, half, enabled=half is not None)

    def step(self, inputs: Tensor, captions: Captions) -> Tensor:
        """Learn from one batch: the images' features if the encoder is frozen, else their pixels."""
        captioner = self.captioner
        inputs = inputs.to(captioner.model.device)
        with self.autocast():
            features = inputs if self.recipe.freeze_encoder else captioner.encoder(inputs)
            loss = captioner.loss(features, captioner.pack(captions))
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        self.schedule.step()
        return loss.detach()

    def set_weights(self, values: Sequence[Tensor]) -> None:
        for weight, value in zip(self.weights, values, strict=True):
            weight.data.copy_(value)

    def _parts(self) -> list[Any]:
        return [self.optimiser, self.schedule, self.scaler]

    def save(self, path: Path, progress: Progress) -> None:
        state = ([w.data for w in self.weights], [p.state_dict() for p in self._parts()])
        # Through a Python file, a full disk is an OSError that says so.
        with whole_or_nothing(path) as draft, draft.open("wb") as file:
            torch.save((*state, vars(progress)), file)

    def resume(self, path: Path) -> Progress:
        weights, states, progress = torch.load(path, map_location="cpu")
        self.set_weights(weights)
        for part, state in zip(self._parts(), states, strict=True):
            part.load_state_dict(state)
        return Progress(**progress)


def build(encoder: str, decoder: str, recipe: Recipe, train: Split, seed: int) -> Captioner:
    torch.manual_seed(seed)  # the cross-attention starts from random weights
    captions = [caption for each in train.values() for caption in each]
    cut_to = captions if recipe.cut_vocabulary else None
    return Captioner.join(encoder, decoder, recipe.max_tokens, recipe.decoder_layers, cut_to)


def fit(
    captioner: Captioner,
    images: ImageStore,
    train: Split,
    val: Split,
    recipe: Recipe,
    seed: int,
    state: Path | None = None,
    log: Callable[[Point], None] = lambda point: None,
) -> Progress:
    """Train, and leave the captioner at its best epoch. `state` is kept to resume from."""
    derive = feature_rows if recipe.freeze_encoder else pixel_rows
    inputs = derive(captioner.encoder, images, [*train, *val])
    tokens = {
        image: captioner.vocabulary.encode(captions, recipe.max_tokens)
        for image, captions in {**train, **val}.items()
    }
    ids = list(train)
    # A handful of images can't tell CIDEr-D which words are rare.
    frequencies = fit_frequencies((val if len(val) >= 20 else train).values())
    learner = Learner(captioner, recipe, recipe.epochs * math.ceil(len(ids) / recipe.batch_images))

    def learn(epoch: int) -> float:
        # Seeded anew each epoch, so a resumed run draws the same order and the same dropout.
        torch.manual_seed(hash((seed, epoch)) % 2**32)
        order = [ids[place] for place in torch.randperm(len(ids)).tolist()]
        batches = list(batched(order, recipe.batch_images))
        captioner.model.train()
        losses = [
            learner.step(inputs[batch], [tokens[image] for image in batch])
            for batch in tqdm(batches, f"epoch {epoch}/{recipe.epochs}", leave=False, mininterval=1)
        ]
        captioner.model.eval()
        return torch.stack(losses).mean().item()

    @torch.no_grad()
    def validate() -> Point:
        loss, count, found = 0.0, 0, []
        for batch in batched(val, captioner.batch_size):
            rows = inputs[batch].to(captioner.model.device)
            packed = captioner.pack([tokens[image] for image in batch])
            with learner.autocast():
                features = rows if recipe.freeze_encoder else captioner.features(rows)
                loss += captioner.loss(features, packed).item() * len(packed.targets)
                found += captioner.describe(features, recipe.validation_beams)
            count += len(packed.targets)
        scores = validation_scores(found, list(val.values()), frequencies)
        return {"val_loss": loss / count} | {f"val_{name}": x for name, x in scores.items()}

    progress = learner.resume(state) if state and state.exists() else Progress()
    for epoch in range(len(progress.curve) + 1, recipe.epochs + 1):
        began = time.perf_counter()
        point = {"epoch": epoch, "train_loss": learn(epoch), **validate()}
        if not math.isfinite(point["train_loss"] + point["val_loss"]):
            raise LegendaError(
                f"the loss is not finite in epoch {epoch}. Lower learning_rate"
                f" ({recipe.learning_rate:g}), or add warmup_steps"
            )
        chooser = f"val_{recipe.select_by}"
        if all(point[chooser] >= earlier[chooser] for earlier in progress.curve):
            progress.best_epoch = epoch
            progress.best_weights = [w.detach().to("cpu", copy=True) for w in learner.weights]
        progress.curve.append(point)
        progress.seconds += time.perf_counter() - began
        if state:
            learner.save(state, progress)
        log(point)
    learner.set_weights(progress.best_weights)
    return progress
