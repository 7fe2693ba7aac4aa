"""CIDEr-D on pycocoevalcap's n-grams, with the document frequencies kept apart from the scoring.

pycocoevalcap recounts the frequencies and reweighs every reference for each system. Here both
happen once, and the frequencies may come from other captions than those being scored.
"""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from legenda.metrics.tokens import Tokens, words

if TYPE_CHECKING:  # training imports this file, and should depend on no more of scoring
    from legenda.metrics.corpus import Corpus

Gram = tuple[str, ...]

ORDERS = 4
SIGMA = 6.0  # of the length penalty
SCALE = 10 / ORDERS


def _ngrams(tokens: Tokens) -> Counter[Gram]:
    """As pycocoevalcap counts them. An exported model's consensus does without its 100 MB."""
    shifted = [tokens[start:] for start in range(ORDERS)]
    return Counter(chain(*(zip(*shifted[: order + 1], strict=False) for order in range(ORDERS))))


@dataclass(frozen=True)
class Frequencies:
    """How rare each n-gram is. A document is the captions of one image."""

    documents: int
    idf: dict[Gram, float]  # without n-grams of a single document, which weigh as unseen ones do

    @classmethod
    def fit(cls, documents: Iterable[Iterable[Tokens]]) -> Self:
        counts: Counter[Gram] = Counter()
        total = 0
        for captions in documents:
            counts.update(set().union(*map(_ngrams, captions)))
            total += 1
        return cls(total, {gram: math.log(total / n) for gram, n in counts.items() if n > 1})


class _Vector(NamedTuple):
    counts: dict[Gram, int]
    units: dict[Gram, float]  # the weight of one occurrence; each order has norm 1
    length: int  # in bigrams, as pycocoevalcap measures it


def _vector(tokens: Tokens, frequencies: Frequencies) -> _Vector:
    counts = _ngrams(tokens)
    known, unseen = frequencies.idf, math.log(frequencies.documents)
    idf = [known.get(gram, unseen) for gram in counts]
    squares = [0.0] * (ORDERS + 1)
    for (gram, count), weight in zip(counts.items(), idf, strict=True):
        squares[len(gram)] += (count * weight) ** 2
    norms = [math.sqrt(square) or 1.0 for square in squares]
    units = {gram: weight / norms[len(gram)] for gram, weight in zip(counts, idf, strict=True)}
    return _Vector(counts, units, max(len(tokens) - 1, 0))


def _length_penalty(gap: int) -> float:
    return math.exp(-(gap**2) / (2 * SIGMA**2))


def _similarity(candidate: _Vector, reference: _Vector) -> float:
    counts = reference.counts
    overlap = sum(
        min(count, counts[gram]) * candidate.units[gram] * counts[gram] * reference.units[gram]
        for gram, count in candidate.counts.items()
        if gram in counts
    )
    return SCALE * overlap * _length_penalty(candidate.length - reference.length)


class Targets:
    """One image's references, weighed once for any number of candidates."""

    def __init__(self, references: Sequence[Tokens], frequencies: Frequencies) -> None:
        self.frequencies = frequencies
        self._vectors = [_vector(tokens, frequencies) for tokens in references]

    def score(self, candidate: Tokens) -> float:
        vector = _vector(candidate, self.frequencies)
        return sum(_similarity(vector, target) for target in self._vectors) / len(self._vectors)


def cider_d(
    candidates: Sequence[Tokens], references: Sequence[Tokens], frequencies: Frequencies
) -> list[float]:
    """The score of each candidate for one image."""
    return list(map(Targets(references, frequencies).score, candidates))


def agreement(
    captions: Sequence[Tokens], frequencies: Frequencies, votes: np.ndarray | None = None
) -> np.ndarray:
    """Each caption's CIDEr-D with all the others as its references, in linear time.

    `votes` weigh the captions as references, and add up to 1. Without them, all count alike.

    With an n-gram's first, second, ... occurrence as features of their own, the clipped overlap
    is a plain dot product. So all references of one length can be added into a single vector.
    """
    features: dict[tuple[Gram, int], int] = {}
    columns, units, counts = array("q"), array("d"), array("d")
    sizes, lengths = [], []
    for tokens in captions:
        vector = _vector(tokens, frequencies)
        for gram, count in vector.counts.items():
            for occurrence in range(count):
                columns.append(features.setdefault((gram, occurrence), len(features)))
                units.append(vector.units[gram])
                counts.append(count)
        sizes.append(sum(vector.counts.values()))
        lengths.append(vector.length)

    # One entry for each feature of each caption.
    row, column = np.repeat(np.arange(len(captions)), sizes), np.asarray(columns)
    as_candidate = np.asarray(units)
    as_reference = as_candidate * counts * (1 if votes is None else votes[row])
    distinct, group = np.unique(lengths, return_inverse=True)
    entry_group = group[row]
    totals = np.zeros(len(captions))
    for index, length in enumerate(distinct):
        chosen = entry_group == index
        pooled = np.bincount(column[chosen], as_reference[chosen], len(features))
        others = pooled[column] - as_reference * chosen
        penalties = np.array([_length_penalty(gap) for gap in distinct - length])
        totals += penalties[group] * np.bincount(row, as_candidate * others, len(captions))
    return SCALE * totals / (max(len(captions) - 1, 1) if votes is None else 1)


def _like_ptb(text: str) -> Tokens:
    """PTB's tokenizer leaves "guarda - chuva" as two words."""
    return words(re.sub(r"\s-|-\s", " ", text))


def statistics(corpus: "Corpus") -> Iterator[list[float]]:
    tokenize = _like_ptb if corpus.protocol == "paper" else words
    frequencies = Frequencies.fit(map(corpus.cached(tokenize), each) for each in corpus.documents)
    for example in corpus.tokenized(tokenize):
        if example.leave_one_out:
            yield agreement(example.references, frequencies).tolist()
        else:
            yield cider_d(example.candidates, example.references, frequencies)


def signature(corpus: "Corpus") -> str:
    return f"df:{corpus.documents_name}"
