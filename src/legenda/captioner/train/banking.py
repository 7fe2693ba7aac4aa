"""Making the caption bank that a search with neighbours looks in."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from legenda.captioner.decoding.bank import CaptionBank, unit
from legenda.captioner.decoding.layouts import Captions
from legenda.captioner.train.sources import Split, TokenisedSource, joined
from legenda.captioner.train.words import Entry, WordRegression, lexicon_of, tower_embeddings
from legenda.core.batching import batched
from legenda.core.errors import LegendaError
from legenda.metrics.tokens import Tokens, words

TOWER_WEIGHT = 0.7  # of a word's own embedding, beside what the regression learned


class BankMaker:
    """Each source's bank holds its own captions, and finds them by the words of every source's."""

    def __init__(self, sources: Sequence[TokenisedSource], encoder: str, precision: str) -> None:
        """`encoder` is the pretrained checkpoint, for its text tower."""
        self._pictured = _as_words(source.train for source in sources)
        self._text = _as_words(source.text for source in sources)
        lexicon = lexicon_of([*self._pictured.values(), *self._text.values()])
        tower = tower_embeddings(encoder, lexicon.words, precision)
        self._regression = WordRegression(lexicon, list(self._pictured.values()), tower)

    def bank(
        self, source: TokenisedSource, pool: Callable[[Sequence[str]], np.ndarray]
    ) -> CaptionBank:
        """`pool` gives the pooled vectors of some training pictures."""
        pooled = np.concatenate(list(map(pool, batched(self._pictured, 32))))
        entries, tokens = [], []
        for split, said in ((source.train, self._pictured), (source.text, self._text)):
            for image, captions in source.whole_captions(split).items():
                entries.append(said[image])
                tokens.append(captions)
        if not entries:
            raise LegendaError(f"no caption of {source.name} fits max_tokens, so it has no bank")
        return make_bank(self._regression, torch.from_numpy(pooled), entries, tokens)


def _as_words(splits: Iterable[Split]) -> dict[str, list[Tokens]]:
    return {image: list(map(words, captions)) for image, captions in joined(splits).items()}


def make_bank(
    regression: WordRegression, pooled: Tensor, entries: Sequence[Entry], tokens: Captions
) -> CaptionBank:
    """`pooled` is of the regression's pictures. An entry has its words, and tokens to store."""
    pooled = normalize(pooled)
    centre = pooled.mean(0)
    vectors = _at_unit_scale(regression, regression.fit(pooled - centre))
    if regression.tower is not None:
        vectors += TOWER_WEIGHT * _at_unit_scale(regression, regression.tower)
    whitening = _whitening(pooled - centre)
    word_map = regression.word_map(vectors @ whitening)

    captions = [ids[1:] for each in tokens for ids in each]
    return CaptionBank(
        word_map=word_map,
        centre=centre.numpy(),
        whitening=whitening.numpy(),
        entries=np.stack([unit(word_map(entry)) for entry in entries]),
        entry_starts=np.array([0, *accumulate(map(len, tokens))]),
        caption_starts=np.array([0, *accumulate(map(len, captions))]),
        tokens=np.fromiter((token for ids in captions for token in ids), np.int32),
    )


def _at_unit_scale(regression: WordRegression, vectors: Tensor) -> Tensor:
    return vectors / regression.predict(vectors).norm(dim=1).mean().clamp(min=1e-6)


def _whitening(centred: Tensor) -> Tensor:
    """Or the few largest directions, such as dog against person, would drown all the details."""
    variances, directions = torch.linalg.eigh(centred.T @ centred / len(centred))
    return directions * (variances + variances.mean()).clamp(min=1e-8).rsqrt()
