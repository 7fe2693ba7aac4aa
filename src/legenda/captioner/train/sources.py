"""A source's captions as a training uses them: as tokens and as references."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from legenda.captioner.settings import Recipe
from legenda.captioner.text import Vocabulary
from legenda.metrics.lexical import Validation, fit_frequencies
from legenda.metrics.tokens import detach_punctuation

Split = Mapping[str, Sequence[str]]  # image id -> captions


class SourceSplits(NamedTuple):
    name: str
    train: Split
    val: Split

    def as_learned(self, recipe: Recipe) -> "SourceSplits":
        if not recipe.detach_punctuation:
            return self
        train, val = (
            {image: list(map(detach_punctuation, captions)) for image, captions in split.items()}
            for split in (self.train, self.val)
        )
        return SourceSplits(self.name, train, val)


class TokenisedSource:
    def __init__(self, source: SourceSplits, vocabulary: Vocabulary, max_tokens: int) -> None:
        self.name, self.train, self.val = source
        self.vocabulary, self.start = vocabulary, vocabulary.start_for(source.name)
        captions = {**source.train, **source.val}
        texts = [text for each in captions.values() for text in each]
        encoded = iter(vocabulary.encode(texts, max_tokens, self.start))
        self.tokens = {image: [next(encoded) for _ in each] for image, each in captions.items()}
        # A handful of images can't tell CIDEr-D which words are rare.
        frequencies = fit_frequencies(source.train.values()) if len(source.val) < 20 else None
        self.validation = Validation(list(source.val.values()), frequencies)
