"""The training loop."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from tqdm import tqdm

from legenda.batching import batched
from legenda.captioner.inputs import feature_rows, pixel_rows
from legenda.captioner.learner import Learner
from legenda.captioner.model import Captioner
from legenda.captioner.team import ALONE, Team
from legenda.data.images import ImageStore
from legenda.errors import LegendaError
from legenda.metrics.lexical import fit_frequencies, validation_scores

if TYPE_CHECKING:
    from legenda.captioner.settings import Recipe

Split = Mapping[str, Sequence[str]]  # image id -> captions
Point = dict[str, float]


@dataclass
class Progress:
    """What the finished epochs have come to."""

    curve: list[Point] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: list[Tensor] = field(default_factory=list)
    seconds: float = 0.0


def build(encoder: str, decoder: str, recipe: "Recipe", train: Split, seed: int) -> Captioner:
    torch.manual_seed(seed)  # the cross-attention starts from random weights
    captions = [caption for each in train.values() for caption in each]
    cut_to = captions if recipe.cut_vocabulary else None
    return Captioner.join(encoder, decoder, recipe.max_tokens, recipe.decoder_layers, cut_to)


def fit(
    captioner: Captioner,
    images: ImageStore,
    train: Split,
    val: Split,
    recipe: "Recipe",
    seed: int,
    state: Path | None = None,
    log: Callable[[Point], None] = lambda point: None,
    team: Team = ALONE,
) -> Progress:
    """Train, and leave the captioner at its best epoch. `state` is kept to resume from."""
    derive = feature_rows if recipe.freeze_encoder else pixel_rows
    inputs = derive(captioner.encoder, images, [*train, *val])
    tokens = {
        image: captioner.vocabulary.encode(captions, recipe.max_tokens)
        for image, captions in {**train, **val}.items()
    }
    # A handful of images can't tell CIDEr-D which words are rare.
    frequencies = fit_frequencies((val if len(val) >= 20 else train).values())
    ids = list(train)
    steps = recipe.epochs * math.ceil(len(ids) / recipe.batch_images)
    learner = Learner(captioner, recipe, steps, team)

    def count_tokens(batch: Sequence[str]) -> int:
        return sum(len(caption) for image in batch for caption in tokens[image])

    def learn(epoch: int) -> float:
        # Seeded anew each epoch, so a resumed run draws the same order and the same dropout.
        torch.manual_seed(hash((seed, epoch)) % 2**32)
        order = [ids[place] for place in torch.randperm(len(ids)).tolist()]
        if not team.leads:
            torch.manual_seed(torch.initial_seed() + team.rank)
        batches, losses = list(batched(order, recipe.batch_images)), []
        captioner.model.train()
        title = f"epoch {epoch}/{recipe.epochs}"
        for batch in tqdm(batches, title, leave=False, mininterval=1, disable=not team.leads):
            mine = team.share(batch)
            share = count_tokens(mine) / count_tokens(batch)
            mine = mine or batch[:1]  # with no share, a process still has to join the sum
            losses.append(learner.step(inputs[mine], [tokens[image] for image in mine], share))
        captioner.model.eval()
        return sum(team.gather(torch.stack(losses).mean().item()))

    @torch.no_grad()
    def validate() -> Point:
        loss, mine = 0.0, dict[str, str]()
        for batch in batched(team.share(list(val)), captioner.batch_size):
            rows = inputs[batch].to(captioner.model.device)
            packed = captioner.pack([tokens[image] for image in batch])
            with learner.autocast():
                features = rows if recipe.freeze_encoder else captioner.features(rows)
                loss += captioner.loss(features, packed).item() * len(packed.targets)
                captions = captioner.describe(features, recipe.validation_beams)
            mine.update(zip(batch, captions, strict=True))
        found = {image: caption for part in team.gather(mine) for image, caption in part.items()}
        scores = validation_scores([found[image] for image in val], [*val.values()], frequencies)
        point = {"val_loss": sum(team.gather(loss)) / count_tokens(list(val))}
        return point | {f"val_{name}": score for name, score in scores.items()}

    progress = Progress(**learner.resume(state)) if state and state.exists() else Progress()
    for point in progress.curve:
        log(point)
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
            progress.best_epoch, progress.best_weights = epoch, learner.copy_weights()
        progress.curve.append(point)
        progress.seconds += time.perf_counter() - began
        if state and team.leads:
            learner.save(state, vars(progress))
        log(point)
    learner.set_weights(progress.best_weights)
    return progress
