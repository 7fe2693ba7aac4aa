"""All of a training's captions, with and without pictures, as the word regression needs them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

import torch
from torch import Tensor

from legenda.captioner.decoding.bank import CaptionBank
from legenda.captioner.train.banking import make_bank
from legenda.captioner.train.sources import TokenisedSource
from legenda.captioner.train.text_only import Imagination
from legenda.captioner.train.words import WordRegression, lexicon_of, tower_embeddings
from legenda.core.batching import batched
from legenda.metrics.tokens import Tokens, words

T = TypeVar("T")


def joined(parts: Iterable[Mapping[str, Sequence[T]]]) -> dict[str, list[T]]:
    """What each picture has in any of the sources."""
    found: dict[str, list[T]] = {}
    for part in parts:
        for image, each in part.items():
            found.setdefault(image, []).extend(each)
    return found


def _as_words(parts: Iterable[Mapping[str, Sequence[str]]]) -> dict[str, list[Tokens]]:
    return {image: list(map(words, captions)) for image, captions in joined(parts).items()}


class Corpus:
    """`features` gives those of some training pictures. `encoder` is a pretrained checkpoint."""

    def __init__(
        self,
        sources: Sequence[TokenisedSource],
        features: Callable[[Sequence[str]], Tensor],
        encoder: str,
        precision: str,
    ) -> None:
        self._features, self._encoder, self._precision = features, encoder, precision
        self._pictured = _as_words(source.train for source in sources)
        self._text = _as_words(source.text for source in sources)

    @cached_property
    def _regression(self) -> WordRegression:
        lexicon = lexicon_of([*self._pictured.values(), *self._text.values()])
        tower = tower_embeddings(self._encoder, lexicon.words, self._precision)
        return WordRegression(lexicon, list(self._pictured.values()), tower)

    @torch.no_grad()
    def _of_each_picture(self, reduce: Callable[[Tensor], Tensor]) -> Tensor:
        parts = (reduce(self._features(ids)) for ids in batched(self._pictured, 32))
        return torch.cat([part.float().cpu() for part in parts])

    def imagination(self) -> Imagination:
        """Its entries are numbered as `joined` orders the sources' text."""
        means = self._of_each_picture(lambda features: features.mean(1))
        return Imagination(self._regression, means, list(self._text.values()))

    def bank(self, source: TokenisedSource, pool: Callable[[Tensor], Tensor]) -> CaptionBank:
        """It holds this source's captions, and finds them by the words of every source's."""
        entries = [self._pictured[image] for image in source.train]
        entries += [self._text[name] for name in source.text]
        tokens = [*(source.tokens[image] for image in source.train), *source.text_tokens.values()]
        return make_bank(self._regression, self._of_each_picture(pool), entries, tokens)
