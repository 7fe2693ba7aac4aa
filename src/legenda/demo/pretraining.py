"""The loop that pretrains every miniature: one pass over its examples."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

Example = TypeVar("Example")


def pretrain(
    name: str,
    modules: Sequence[nn.Module],
    loss: Callable[[Sequence[Example]], Tensor],
    examples: Sequence[Example],
    *,
    batch: int,
    learning_rate: float,
) -> None:
    model = nn.ModuleList(modules).train()
    weights = list(model.parameters())
    optimizer = torch.optim.AdamW(weights, learning_rate, betas=(0.9, 0.95), fused=True)
    for start in tqdm(range(0, len(examples), batch), desc=name, disable=None):
        done = start / len(examples)
        optimizer.param_groups[0]["lr"] = learning_rate * min(0.05 + 10 * done, 1, 2 - 2 * done)
        loss(examples[start : start + batch]).backward()
        nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
