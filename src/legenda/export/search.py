"""Sampling and beam search over the exported decoder, with the results of torch's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from legenda.captioner.settings import Generation
from legenda.core.batching import batched

Hypothesis = Sequence[tuple[int, float]]  # tokens, each with its log-probability


class PrefixTree:
    """The unfinished captions of a batch of images. Those that agree so far are computed once."""

    def __init__(self, step: Any, memory: dict[str, np.ndarray]) -> None:
        self._step, self._memory, self._length = step, memory, 0
        self.images, heads, head, _ = memory["keys_0"].shape
        self.owners = np.arange(self.images)  # each prefix's image, in order
        empty = np.zeros((self.images, 2, heads, 0, head), np.float32)
        self._caches = {x.name: empty for x in step.get_inputs() if x.name.startswith("cache_")}

    def extend(self, parents: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """Make each prefix a parent and one more token, in the order of their images.

        Returns the [prefixes, vocabulary] log-probabilities of the next token.
        """
        self.owners, prefixes = self.owners[parents], np.arange(len(parents))
        columns = prefixes - self.owners.searchsorted(self.owners)
        grid = np.zeros((self.images, columns.max() + 1), np.int64)
        grid[self.owners, columns] = prefixes
        layout = {
            "tokens": tokens,
            "positions": np.array([self._length]),
            "parents": parents,
            "grid": grid,
            "cells": self.owners * grid.shape[1] + columns,
        }
        logits, *caches = self._step.run(None, layout | self._memory | self._caches)
        self._caches, self._length = dict(zip(self._caches, caches, strict=True)), self._length + 1
        logits -= logits.max(1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(1, keepdims=True))
        return logits


def sample(
    tree: PrefixTree, generation: Generation, uniforms: np.ndarray
) -> list[list[Hypothesis]]:
    """Each image's samples, drawn by the same [samples, max_tokens] uniform numbers."""
    drawn = np.full((tree.images * len(uniforms), generation.max_tokens), -1)
    scores: np.ndarray = np.zeros(drawn.shape)
    parents, tokens = np.arange(tree.images), np.full(tree.images, generation.start)
    live = np.arange(len(drawn))  # the samples still being drawn
    prefixes = live // len(uniforms)  # and where each has got to
    for step in range(generation.max_tokens):
        log_probs = tree.extend(parents, tokens)
        logits = log_probs / np.float32(generation.temperature)
        cumulative = np.exp(logits - logits.max(1, keepdims=True)).cumsum(1, np.float64)
        targets = uniforms[live % len(uniforms), step] * cumulative[prefixes, -1]
        picks = np.array(list(map(np.searchsorted, (cumulative[at] for at in prefixes), targets)))
        drawn[live, step], scores[live, step] = picks, log_probs[prefixes, picks]
        if not (going := picks != generation.end).any():
            break
        live, size = live[going], logits.shape[1]
        distinct, prefixes = np.unique((prefixes * size + picks)[going], return_inverse=True)
        parents, tokens = np.divmod(distinct, size)
    samples: list[Hypothesis] = [
        list(zip(row[row >= 0].tolist(), each, strict=False))
        for row, each in zip(drawn, scores.tolist(), strict=True)
    ]
    return list(batched(samples, len(uniforms)))


def score(tree: PrefixTree, start: int, captions: Sequence[Sequence[int]]) -> list[list[float]]:
    """The log-probability of each token of these captions, all for the tree's one image."""
    found, live = [list[float]() for _ in captions], list(range(len(captions)))
    parents, tokens = [0] * len(live), [start] * len(live)
    for step in range(max(map(len, captions))):
        for each, row in zip(live, tree.extend(np.array(parents), np.array(tokens)), strict=True):
            found[each].append(float(row[captions[each][step]]))
        parents = [place for place, each in enumerate(live) if len(captions[each]) > step + 1]
        live = [live[place] for place in parents]
        tokens = [captions[each][step] for each in live]
    return found


def beam_search(tree: PrefixTree, generation: Generation) -> list[Hypothesis]:
    """Each image's best caption, by the rules of `generate()`. One beam is greedy."""
    finished: list[list[tuple[float, Hypothesis]]] = [[] for _ in range(tree.images)]
    beams: list[tuple[int, float, Hypothesis]] = [(i, 0.0, ()) for i in range(tree.images)]
    tokens, width = [generation.start] * tree.images, generation.beams
    for length in range(1, generation.max_tokens + 1):
        parents, scores, paths = zip(*beams, strict=True)
        log_probs = tree.extend(np.array(parents), np.array(tokens))
        totals = log_probs + np.array(scores, np.float32)[:, None]
        penalty, beams = length**generation.length_penalty, []
        for image in np.unique(tree.owners):
            rows, done, going = np.flatnonzero(tree.owners == image), finished[image], []
            # Twice the width, so that a full set of beams is left even if each one ends here.
            for rank, (place, token) in enumerate(_largest(totals[rows], 2 * width)):
                row = rows[place]
                path = (*paths[row], (token, float(log_probs[row, token])))
                if token != generation.end and length < generation.max_tokens:
                    going.append((row, totals[row, token], path))
                elif rank < width:
                    done.append((totals[row, token] / penalty, path))
            done.sort(key=lambda each: -each[0])
            # Stop once the best open beam trails a full set of finished ones.
            if going and (len(done) < width or going[0][1] / penalty > done[width - 1][0]):
                beams += going[:width]
        if not beams:
            break
        tokens = [path[-1][0] for _, _, path in beams]
    return [done[0][1] for done in finished]


def _largest(table: np.ndarray, count: int) -> list[tuple[int, int]]:
    """The rows and columns of the largest values, in order."""
    costs = -table.ravel()
    places = costs.argpartition(min(count, len(costs) - 1))[:count]
    return [divmod(int(place), table.shape[1]) for place in places[costs[places].argsort()]]
