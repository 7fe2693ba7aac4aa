"""The loop that pretrains every miniature: one pass over its examples."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

Example = TypeVar("Example")
LEARNING_RATE = 4e-3


def pretrain(
    name: str,
    modules: Sequence[nn.Module],
    loss: Callable[[Sequence[Example]], Tensor],
    examples: Sequence[Example],
    batch: int,
) -> None:
    model = nn.ModuleList(modules).train()
    weights = list(model.parameters())
    optimizer = torch.optim.AdamW(weights, LEARNING_RATE, betas=(0.9, 0.95), fused=True)
    for start in tqdm(range(0, len(examples), batch), desc=name, disable=None):
        done = start / len(examples)  # the rate rises over a tenth, and falls over the second half
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(0.05 + 10 * done, 1, 2 - 2 * done)
        loss(examples[start : start + batch]).backward()
        nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
