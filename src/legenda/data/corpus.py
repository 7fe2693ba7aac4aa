"""Words and lengths as the paper's Table 2 counts them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np
import spacy

_tokenizer = spacy.blank("pt").tokenizer


@dataclass(frozen=True)
class SplitStats:
    """A row of Table 2. Lengths are in words, and the deviation is the population's."""

    source: str
    split: str
    images: int
    mean_length: float
    std_length: float
    distinct_words: int


@dataclass(frozen=True)
class Corpus:
    images: int
    lengths: Counter[int]  # words in a caption -> captions
    words: Counter[str]

    def __add__(self, other: "Corpus") -> "Corpus":
        return Corpus(
            self.images + other.images, self.lengths + other.lengths, self.words + other.words
        )


@cache
def _chunk_words(chunk: str) -> tuple[str, ...]:
    return tuple(token.lower_ for token in _tokenizer(chunk) if not token.is_punct)


def caption_words(caption: str) -> list[str]:
    """spaCy's tokens, in lower case and without punctuation."""
    # spaCy splits at spaces first, so it needs to see each distinct chunk only once.
    return list(chain.from_iterable(map(_chunk_words, caption.split())))


def count(images: Iterable[list[str]]) -> Corpus:
    """`images` holds the captions of each image."""
    total, lengths, words = 0, Counter[int](), Counter[str]()
    for captions in images:
        total += 1
        tokens = list(map(caption_words, captions))
        lengths.update(map(len, tokens))
        words.update(chain.from_iterable(tokens))
    return Corpus(total, lengths, words)


def count_splits(splits: Mapping[str, Mapping[str, list[str]]]) -> dict[str, Corpus]:
    """A corpus for each split, and their "total"."""
    parts = {split: count(images.values()) for split, images in splits.items()}
    return parts | {"total": sum(parts.values(), count([]))}


def table2(sources: Mapping[str, Mapping[str, Corpus]]) -> list[SplitStats]:
    rows = []
    for source, splits in sources.items():
        for split, corpus in splits.items():
            lengths = np.fromiter(corpus.lengths.elements(), int)
            mean, std = round(float(lengths.mean()), 4), round(float(lengths.std()), 4)
            rows.append(SplitStats(source, split, corpus.images, mean, std, len(corpus.words)))
    return rows
