"""BLEU-4 from pycocoevalcap's counts, kept for each image so that a corpus can be resampled."""

from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test

from legenda.metrics.tokens import Tokens


def bleu_counts(
    candidates: Sequence[Tokens], references: Sequence[Tokens], brevity: str
) -> list[list[int]]:
    """For each candidate of one image: 4 match counts, 4 n-gram counts and the reference length.

    That length is the "closest" or the "shortest" reference's.
    """
    cooked = cook_refs([" ".join(tokens) for tokens in references], eff=brevity)
    counted = (cook_test(" ".join(tokens), cooked, eff=brevity) for tokens in candidates)
    return [[*counts["correct"], *counts["guess"], counts["reflen"]] for counts in counted]


def bleu4(counts: np.ndarray) -> np.ndarray:
    """Unsmoothed BLEU of counts [..., 9] that were added or averaged over a corpus."""
    matches, grams, reference_length = counts[..., :4], counts[..., 4:8], counts[..., 8]
    grams = np.where(grams > 0, grams, 1)
    brevity_penalty = np.exp(np.minimum(0, 1 - reference_length / grams[..., 0]))
    return brevity_penalty * (matches / grams).prod(axis=-1) ** 0.25
