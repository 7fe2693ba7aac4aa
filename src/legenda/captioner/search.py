"""Beam search that returns the tokens of `generate()`, and sampling.

Both are generators that yield after each token, so that a GPU can record them (see replay.py).
With `shrink` they stop working on what has finished, which a recording cannot.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from legenda.captioner.layouts import Beams, rows_at

CHUNK = 128  # logits come padded to a multiple of this

Forward = Callable[[Beams], Tensor]
Steps = Iterator[tuple[Tensor, Tensor]]  # the tokens so far, padded with -1; whether to go on


@dataclass(frozen=True)
class Goal:
    start: int
    end: int
    max_tokens: int
    beams: int = 5  # the paper's search
    length_penalty: float = 1.0
    samples: int = 0  # if any, their consensus takes the place of beam search
    temperature: float = 0.7

    def generation_settings(self) -> dict[str, Any]:
        """The same beam search, in the words of `transformers`."""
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


def _leading(few: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`topk` of short rows, which a GPU sorts in a third of the time."""
    values, places = few.sort(descending=True)
    return values[:, :count], places[:, :count]


def _best(odds: Tensor, scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each image's `count` best sums of a beam's score and a token's odds, and their places.

    They lie in the `count` chunks with the best maxima, so one pass over the odds finds them.
    """
    chunks = odds.view(*scores.shape, -1, CHUNK)
    tops = (chunks.amax(-1) + scores[..., None]).flatten(1)
    chosen = tops.topk(min(count, tops.shape[1]), sorted=False).indices
    bases = scores.gather(1, chosen // chunks.shape[2])
    totals, picks = (
        (rows_at(chunks.flatten(1, 2), chosen) + bases[..., None]).flatten(1).topk(count)
    )
    return totals, (picks % CHUNK).add_(chosen.gather(1, picks // CHUNK), alpha=CHUNK)


def beam_search(forward: Forward, beams: Beams, goal: Goal, shrink: bool) -> Steps:
    """[images, max_tokens]: the best tokens, with the end token if reached. One beam is greedy."""
    count, device, width = len(beams.sees), beams.sees.device, goal.beams
    best = torch.full((count, goal.max_tokens), -1, device=device)

    # These hold only the images still searching: [images], then [images, beams].
    images = torch.arange(count, device=device)
    live = torch.ones(count, 1, dtype=torch.bool, device=device)
    finished = torch.full((count, width), -torch.inf, device=device)  # best scores, in order
    scores = torch.zeros(count, 1, device=device)
    parents = torch.zeros(count, 1, dtype=torch.long, device=device)
    tokens = torch.full_like(parents, goal.start)
    paths = best[:, None].clone()

    for length in range(1, goal.max_tokens + 1):
        beams.extend(parents, tokens)
        odds = forward(beams).log_softmax(-1)
        # Twice the width, so that a full set of beams is left even if each one ends here.
        totals, picks = _best(odds, scores, 2 * width)
        parents, tokens = picks // odds.shape[1], picks % odds.shape[1]
        paths = rows_at(paths, parents)
        paths[..., length - 1] = tokens
        ends = tokens == goal.end if length < goal.max_tokens else tokens >= 0

        penalty = length**goal.length_penalty
        ended = torch.where(ends & live, totals, -torch.inf)[:, :width] / penalty
        score, place = ended.max(1, keepdim=True)
        leaders = torch.where(score > finished[:, :1], rows_at(paths, place)[:, 0], best[images])
        best.index_copy_(0, images, leaders)
        finished = _leading(torch.cat([finished, ended], 1), width)[0]

        scores, going = _leading(totals.masked_fill_(ends, -torch.inf), width)
        parents, tokens = parents.gather(1, going), tokens.gather(1, going)
        paths = rows_at(paths, going)

        # As in `generate()`: stop once the best open beam trails a full set of finished ones.
        live = live & (scores[:, :1] / penalty > finished[:, -1:])
        yield best, live.any()
        if shrink and not live.all():
            order = beams.keep(live[:, 0])
            images, live, finished, scores, parents, tokens, paths = (
                each[order] for each in (images, live, finished, scores, parents, tokens, paths)
            )


def sample(forward: Forward, beams: Beams, goal: Goal, shrink: bool, chances: Tensor) -> Steps:
    """[images, samples, max_tokens], drawn by uniform numbers of that same shape."""
    count, width, _ = chances.shape
    drawn = torch.full_like(chances, -1, dtype=torch.long)
    in_place = torch.arange(width, device=chances.device).expand(count, -1)

    # These hold only the samples still being drawn: [images, beams].
    samples, live = in_place, torch.ones_like(in_place, dtype=torch.bool)
    parents = in_place.new_zeros(count, 1)
    tokens = torch.full_like(parents, goal.start)

    for step in range(goal.max_tokens):
        beams.extend(parents, tokens)
        shares = (forward(beams).float() / goal.temperature).softmax(-1)
        reach = shares.cumsum(-1)
        targets = chances[..., step].gather(1, samples).view(len(reach), -1) * reach[:, -1:]
        tokens = torch.searchsorted(reach, targets).clamp_(max=reach.shape[1] - 1)
        # Rounding may land on a token that has no share, such as the padding.
        tokens = torch.where(shares.gather(1, tokens) > 0, tokens, goal.end).view(count, -1)
        live = live & targets.isfinite().view(count, -1)
        drawn[..., step].scatter_(1, samples, torch.where(live, tokens, -1))
        live = live & (tokens != goal.end)
        yield drawn, live.any()
        parents = in_place[:, : tokens.shape[1]] if step else torch.zeros_like(tokens)
        if shrink:
            order = live.byte().argsort(descending=True, stable=True)[:, : live.sum(1).max()]
            samples, live, parents, tokens = (
                each.gather(1, order) for each in (samples, live, parents, tokens)
            )
