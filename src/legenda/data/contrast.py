"""The words that set one source apart from the others."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from math import log, sqrt

SHOWN_WORDS = 20
PRIOR_WORDS = 500  # the prior's weight, in words of the pooled sources


@dataclass(frozen=True)
class Contrast:
    exclusive_words: int  # how many distinct words no other source uses
    exclusive: dict[str, int]  # the most used of those -> uses
    typical: dict[str, float]  # word -> z-score


def contrasts(sources: Mapping[str, Counter[str]]) -> dict[str, Contrast]:
    """Each source against all the others together. One source alone has no contrast."""
    if len(sources) < 2:
        return {}
    pooled = sum(sources.values(), Counter[str]())
    found = {}
    for source, own in sources.items():
        rest = pooled - own
        exclusive = {word: uses for word, uses in own.items() if word not in rest}
        found[source] = Contrast(len(exclusive), _top(exclusive), _top(_z_scores(own, rest)))
    return found


def _top(scores: Mapping) -> dict:
    ranked = sorted(scores, key=lambda word: (-scores[word], word))
    return {word: scores[word] for word in ranked[:SHOWN_WORDS] if scores[word] > 0}


def _z_scores(own: Counter[str], rest: Counter[str]) -> dict[str, float]:
    """Each word's log odds ratio over its standard error, under a Dirichlet prior.

    A plain ratio would rank rare words first, and a plain difference the most common ones.
    """
    own_total, rest_total = own.total(), rest.total()
    scores = {}
    for word in own:
        prior = PRIOR_WORDS * (own[word] + rest[word]) / (own_total + rest_total)
        here, there = own[word] + prior, rest[word] + prior
        others_here, others_there = own_total + PRIOR_WORDS - here, rest_total + PRIOR_WORDS - there
        if others_here > 0 and others_there > 0:  # not so when there is only one word
            ratio = log(here / others_here) - log(there / others_there)
            scores[word] = round(ratio / sqrt(1 / here + 1 / there), 2)
    return scores
