"""Words and lengths as the paper's Table 2 counts them."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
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


def count(images: Collection[list[str]]) -> Corpus:
    """spaCy's tokens, lower-cased and without punctuation. `images` holds each image's captions."""
    captions = list(chain.from_iterable(images))
    words, size = Counter[str](), {}
    # spaCy splits at spaces first, so it needs to see each distinct chunk only once.
    for chunk, uses in Counter(chain.from_iterable(map(str.split, captions))).items():
        found = [token.lower_ for token in _tokenizer(chunk) if not token.is_punct]
        size[chunk] = len(found)
        for word in found:
            words[word] += uses
    lengths = Counter(sum(map(size.__getitem__, caption.split())) for caption in captions)
    return Corpus(len(images), lengths, words)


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
