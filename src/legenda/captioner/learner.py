"""One step of learning, and the state that a stopped training resumes from."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from legenda.captioner.layouts import Captions
from legenda.captioner.model import Captioner
from legenda.captioner.team import ALONE, Team
from legenda.files import whole_or_nothing

if TYPE_CHECKING:
    from legenda.captioner.settings import Recipe

_HALF = {"bf16": torch.bfloat16, "fp16": torch.float16}


class Learner:
    """A captioner with its optimiser: AdamW, warmed up and then falling linearly to zero."""

    def __init__(
        self, captioner: Captioner, recipe: "Recipe", steps: int, team: Team = ALONE
    ) -> None:
        self.captioner, self.recipe, self.team = captioner, recipe, team
        model, warmup = captioner.model, recipe.warmup_steps
        model.encoder.requires_grad_(not recipe.freeze_encoder)
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [w for w in self.weights if w.ndim > 1]},
            {"params": [w for w in self.weights if w.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimiser = torch.optim.AdamW(
            groups, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimiser,
            lambda n: (n + 1) / warmup if n < warmup else (steps - n) / max(steps - warmup, 1),
        )
        self.scaler = torch.amp.GradScaler(model.device.type, enabled=recipe.precision == "fp16")

    def autocast(self) -> torch.autocast:
        half = _HALF.get(self.recipe.precision)
        return torch.autocast(self.captioner.model.device.type, half, enabled=half is not None)

    def backward(self, inputs: Tensor, captions: Captions, share: float = 1.0) -> Tensor:
        """Find a batch's gradients, from features if the encoder is frozen, or else from pixels.

        `share` is this process's part of the tokens in the team's batch.
        """
        captioner = self.captioner
        inputs = inputs.to(captioner.model.device)
        with self.autocast():
            features = inputs if self.recipe.freeze_encoder else captioner.encoder(inputs)
            loss = share * captioner.loss(features, captioner.pack(captions))
        self.scaler.scale(loss).backward()
        self.team.add_gradients(self.weights)
        return loss.detach()

    def step(self, inputs: Tensor, captions: Captions, share: float = 1.0) -> Tensor:
        loss = self.backward(inputs, captions, share)
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        self.schedule.step()
        return loss

    def copy_weights(self) -> list[Tensor]:
        return [weight.detach().to("cpu", copy=True) for weight in self.weights]

    def set_weights(self, values: Sequence[Tensor]) -> None:
        for weight, value in zip(self.weights, values, strict=True):
            weight.data.copy_(value)

    def _parts(self) -> list[Any]:
        return [self.optimiser, self.schedule, self.scaler]

    def save(self, path: Path, progress: dict[str, Any]) -> None:
        state = ([w.data for w in self.weights], [part.state_dict() for part in self._parts()])
        with whole_or_nothing(path) as draft, draft.open("wb") as file:
            try:
                torch.save((*state, progress), file)
            except RuntimeError as error:  # torch hides a full disk behind a fault of its own
                raise (error.__context__ or error) from None

    def resume(self, path: Path) -> dict[str, Any]:
        weights, states, progress = torch.load(path, map_location="cpu")
        self.set_weights(weights)
        for part, state in zip(self._parts(), states, strict=True):
            part.load_state_dict(state)
        return progress
