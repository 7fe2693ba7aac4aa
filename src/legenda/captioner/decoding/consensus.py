"""Consensus decoding: of many sampled captions, the one with the best CIDEr-D against the rest.

The captions of the picture's neighbours in a caption bank may stand and vote beside them.
This file needs no torch.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from legenda.captioner.decoding.bank import CaptionBank
from legenda.captioner.decoding.confidence import by_neighbours
from legenda.captioner.settings import SearchOptions
from legenda.core.checkpoints import require
from legenda.core.errors import LegendaError
from legenda.core.files import read_json, write_json
from legenda.metrics.cider import Frequencies, agreement
from legenda.metrics.repeats import repeats_a_phrase
from legenda.metrics.tokens import Tokens, words

FILE = "ngrams.json"  # in a checkpoint: how rare each n-gram is in its training captions

# With neighbours. These were chosen on validation photos: see docs/recipe.md.
NEIGHBOURS_SHARE = 0.75  # of the votes
NEARNESS = 0.05  # a neighbour whose cosine is this much lower gets 1/e of the vote
COSINE_WEIGHT = 3.0  # of a candidate's own cosine with the picture, beside its CIDEr-D
HANDICAP = 0.4  # a stored caption is of another picture, so it must be far better to win

REWARDED_WORDS = 14  # beyond these, a caption gets no word bonus


def stratified_uniforms(samples: int, steps: int) -> np.ndarray:
    """[samples, steps] of uniform samples, spread evenly over 0 to 1 at each step.

    Every image gets the same ones, so its caption depends on neither its batch nor the run.
    """
    # The numbers of `torch.rand` from seed 0: the low 24 bits of the Mersenne Twister's.
    bits = np.random.RandomState(0).randint(2**32, size=(2, samples, steps), dtype=np.uint32)
    order, jitter = (bits % 2**24).astype(np.float32) / 2**24
    return (order.argsort(0, kind="stable").astype(np.float32) + jitter) / samples


class Choice(NamedTuple):
    tokens: list[int]
    confidence: float = np.nan  # known only where neighbours voted


class Consensus:
    """Chooses among a picture's samples by a checkpoint's files, each read when first needed."""

    def __init__(self, decode: Callable[[Sequence[int]], str], checkpoint: str = "") -> None:
        self.decode, self.checkpoint = decode, checkpoint

    @cached_property
    def frequencies(self) -> Frequencies:
        return load_frequencies(self.checkpoint)

    @cached_property
    def bank(self) -> CaptionBank:
        return CaptionBank.load(self.checkpoint)

    def choose_all(
        self, drawn: Sequence[Sequence[list[int]]], search: SearchOptions, pooled: np.ndarray | None
    ) -> list[Choice]:
        """Each picture's caption. With the pictures' pooled vectors, it may be a neighbour's."""
        return [
            self._choose(samples, search, None if pooled is None else pooled[index])
            for index, samples in enumerate(drawn)
        ]

    def _choose(
        self, samples: Sequence[list[int]], search: SearchOptions, pooled: np.ndarray | None
    ) -> Choice:
        said = cache(lambda tokens: words(self.decode(tokens)))  # many samples are the same
        captions = [said(tuple(each)) for each in samples]
        if pooled is None:
            return Choice(samples[_best(agreement(captions, self.frequencies), captions, search)])

        picture = self.bank.locate(pooled)
        stored, nearness = self.bank.nearest(picture, search.neighbours)
        captions += [said(tuple(each)) for each in stored]
        agreed = agreement(captions, self.frequencies, _votes(len(samples), nearness))
        cosines = self.bank.cosines(picture, captions)
        scores = agreed + COSINE_WEIGHT * cosines
        scores[len(samples) :] -= HANDICAP
        best = _best(scores, captions, search)
        sure = by_neighbours(agreed[best], cosines[best], nearness.max())
        return Choice([*samples, *stored][best], sure)


def _best(scores: np.ndarray, captions: Sequence[Tokens], search: SearchOptions) -> int:
    scores = scores + search.word_bonus * np.minimum(list(map(len, captions)), REWARDED_WORDS)
    if search.drop_repeats and not all(repeats := list(map(repeats_a_phrase, captions))):
        scores[repeats] = -np.inf
    return int(scores.argmax())


def _votes(samples: int, cosines: np.ndarray) -> np.ndarray:
    """Of the samples, and then of the neighbours' captions, of which the nearest count most."""
    weights = np.exp((cosines - cosines.max()) / NEARNESS)
    own = np.full(samples, (1 - NEIGHBOURS_SHARE) / samples)
    return np.concatenate([own, NEIGHBOURS_SHARE * weights / weights.sum()])


def save_frequencies(frequencies: Frequencies, folder: Path) -> None:
    idf = {" ".join(gram): value for gram, value in sorted(frequencies.idf.items())}
    write_json(folder / FILE, {"documents": frequencies.documents, "idf": idf})


def load_frequencies(checkpoint: str) -> Frequencies:
    try:
        saved = read_json(require("model", checkpoint, FILE))
        idf = {tuple(gram.split(" ")): float(value) for gram, value in saved["idf"].items()}
        return Frequencies(int(saved["documents"]), idf)
    except (LegendaError, ValueError, LookupError, TypeError):
        raise LegendaError(
            f"{checkpoint} has no {FILE}, or a damaged one, and a consensus of samples needs it."
            " Use beam search, or train the model again"
        ) from None
