"""Beam search that returns the tokens of `generate()`, and stops working on finished images."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from legenda.captioner.layouts import Beams


@dataclass(frozen=True)
class Goal:
    start: int
    end: int
    max_tokens: int
    beams: int
    length_penalty: float

    def generation_settings(self) -> dict[str, Any]:
        """The same search, in the words of `transformers`."""
        penalty = {"length_penalty": self.length_penalty} if self.beams > 1 else {}
        return {
            "bos_token_id": self.start,
            "decoder_start_token_id": self.start,
            "eos_token_id": self.end,
            "pad_token_id": self.end,
            "max_new_tokens": self.max_tokens,
            "num_beams": self.beams,
            **penalty,
        }


def beam_search(forward: Callable[[Beams], Tensor], beams: Beams, goal: Goal) -> list[list[int]]:
    """Each image's best tokens, with the end token if they reached one. One beam is greedy."""
    count, device, width = len(beams.sees), beams.sees.device, goal.beams
    best = torch.full((count, goal.max_tokens), -1, device=device)

    # These hold only the images still searching: [images], then [images, beams].
    images = torch.arange(count, device=device)
    finished = torch.full((count, width), -torch.inf, device=device)  # best scores, in order
    scores = torch.zeros(count, 1, device=device)
    parents = torch.zeros(count, 1, dtype=torch.long, device=device)
    tokens = torch.full_like(parents, goal.start)
    paths = parents.new_empty(count, 1, 0)

    for length in range(1, goal.max_tokens + 1):
        beams.extend(parents, tokens)
        odds = forward(beams).float().log_softmax(-1).unflatten(0, scores.shape)
        vocabulary = odds.shape[-1]
        # Twice the width, so that a full set of beams is left even if each one ends here.
        totals, picks = odds.add_(scores[..., None]).flatten(1).topk(min(2 * width, vocabulary))
        parents, tokens = picks // vocabulary, picks % vocabulary
        paths = torch.cat([paths.take_along_dim(parents[..., None], 1), tokens[..., None]], -1)
        ends = (tokens == goal.end) | (length == goal.max_tokens)

        penalty = length**goal.length_penalty
        ended = totals.masked_fill(~ends, -torch.inf)[:, :width] / penalty
        score, place = ended.max(1)
        better = score > finished[:, 0]
        best[images[better], :length] = paths[better, place[better]]
        finished = torch.cat([finished, ended], 1).topk(width).values

        scores, going = totals.masked_fill(ends, -torch.inf).topk(min(width, totals.shape[1]))
        parents, tokens = parents.gather(1, going), tokens.gather(1, going)
        paths = paths.take_along_dim(going[..., None], 1)

        # As in `generate()`: stop once the best open beam trails a full set of finished ones.
        live = scores[:, 0] / penalty > finished[:, -1]
        if not live.any():
            break
        if not live.all():
            order = beams.keep(live)
            images, finished, scores, parents, tokens, paths = (
                each[order] for each in (images, finished, scores, parents, tokens, paths)
            )
    return [[token for token in row if token >= 0] for row in best.tolist()]
