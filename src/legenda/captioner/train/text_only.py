"""Learning from captions without pictures, by imagining the features that they would have had."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import torch
from torch import Tensor

from legenda.captioner.decoding.layouts import Captions
from legenda.captioner.train.words import Entry, WordRegression
from legenda.core.batching import batched

CAPTIONS_AN_ENTRY = 2  # in one step, so that a step sees many pictures
NOISE = 0.7  # as a share of what its words leave unexplained in a real picture

Lesson = tuple[int, Sequence[Sequence[int]]]  # an entry, and some of its captions


class Imagination:
    """From an entry's words to one patch: the mean of those that its picture might have had.

    The patch is as noisy as a real picture's, or the decoder would learn to trust it too far.
    """

    def __init__(self, regression: WordRegression, means: Tensor, entries: Sequence[Entry]) -> None:
        """`means` has the mean patch of each of the regression's pictures."""
        self.centre, self._entries = means.mean(0), entries
        centred = means - self.centre
        vectors = regression.fit(centred)
        self._word_map, explained = regression.word_map(vectors), regression.predict(vectors)
        residuals = centred - explained
        variances, directions = torch.linalg.eigh(residuals.T @ residuals)
        # The fitted pictures' residuals have the right shape, but are too small.
        wanted = (centred.square().sum() - explained.square().sum()).clamp(min=0) / len(means)
        variances = variances.clamp(min=1e-12)
        self._noise = NOISE * (directions * (variances * wanted / variances.sum()).sqrt()).T

    def features(self, entries: Sequence[int]) -> Tensor:
        """[entries, 1, width]"""
        said = torch.from_numpy(np.stack([self._word_map(self._entries[i]) for i in entries]))
        return (self.centre + said + torch.randn_like(said) @ self._noise)[:, None]


def lessons(tokens: Captions, passes: float, seed: int) -> list[Lesson]:
    """Each entry's captions in pairs, shuffled, for so many passes over them."""
    random, found = np.random.default_rng(seed), list[Lesson]()
    for done in range(ceil(passes)):
        pairs = [
            (entry, [captions[i] for i in part])
            for entry, captions in enumerate(tokens)
            for part in batched(random.permutation(len(captions)).tolist(), CAPTIONS_AN_ENTRY)
        ]
        order = random.permutation(len(pairs))[: ceil(min(passes - done, 1) * len(pairs))]
        found += [pairs[i] for i in order]
    return found


def text_steps_before(picture_step: int, picture_steps: int, text_steps: int) -> int:
    """Text comes mostly early and pictures mostly late, with some of each throughout."""
    return round(text_steps * ((picture_step + 1) / picture_steps) ** 0.5)
