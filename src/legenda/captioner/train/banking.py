"""Making the caption bank that a search with neighbours looks in."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from legenda.captioner.decoding.bank import CaptionBank, unit
from legenda.captioner.decoding.layouts import Captions
from legenda.captioner.train.words import Entry, WordRegression

TOWER_WEIGHT = 0.7  # of a word's own embedding, beside what the regression learned
WIDTH = 768  # at most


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
    return (directions * (variances + variances.mean()).clamp(min=1e-8).rsqrt())[:, -WIDTH:]
