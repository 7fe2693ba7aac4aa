"""How far to trust a caption, from 0 to 1. This file needs no torch."""

from collections.abc import Sequence
from math import exp, prod
from statistics import fmean
from typing import NamedTuple


class Caption(NamedTuple):
    text: str
    confidence: float


def by_likelihood(seeing: Sequence[float], blind: Sequence[float]) -> float:
    """How much likelier the picture makes a caption's tokens, by their geometric mean.

    These are their log-probabilities given its features, and given features of zero. The first
    alone would trust the stock phrase that a model writes when it recognises nothing.
    """
    return max(exp(fmean(seeing)) - exp(fmean(blind)), 0.0)


def by_neighbours(agreement: float, own_cosine: float, nearest_cosine: float) -> float:
    """For a caption that neighbours helped to choose, which the decoder may think unlikely.

    It is high when the voters agree with the caption (by CIDEr-D, which goes up to 10), its words
    suit the picture, and the bank knows such pictures. The last is low for what is no photograph.
    """
    parts = (agreement / 10, own_cosine, nearest_cosine)
    return prod(min(max(float(each), 0.0), 1.0) for each in parts) ** (1 / len(parts))
