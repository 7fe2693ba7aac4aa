"""Signs of trouble in a system's captions that the scores hide."""

from collections.abc import Container, Iterable, Sequence
from statistics import fmean

from legenda.metrics.repeats import FUNCTION_WORDS, repeats_a_phrase
from legenda.metrics.tokens import Tokens, words

# Shares run from 0 to 1.
TITLES = {
    "mean_length": "Words a caption",
    "distinct_words": "Distinct words",
    "unseen_words": "Distinct words in no reference",
    "distinct_share": "Distinct captions",
    "copied_share": "Copied from training",
    "dangling_share": "Ending in a dangling word",
    "repeated_share": "Repeating a phrase",
}


def known_captions(captions: Iterable[str]) -> set[tuple[str, ...]]:
    """Training captions in the form that `health` looks them up in."""
    return {tuple(words(caption)) for caption in set(captions)}


def health(
    captions: Sequence[Tokens],
    reference_words: set[str],
    training: Container[tuple[str, ...]] | None,
) -> dict[str, float | None]:
    """The figures of TITLES. Without the training captions, the copied share is unknown."""
    vocabulary = set().union(*captions)
    copied = None if training is None else fmean(tuple(c) in training for c in captions)
    return {
        "mean_length": fmean(map(len, captions)),
        "distinct_words": len(vocabulary),
        "unseen_words": len(vocabulary - reference_words),
        "distinct_share": len({tuple(c) for c in captions if c}) / len(captions),
        "copied_share": copied,
        "dangling_share": fmean(bool(c) and c[-1] in FUNCTION_WORDS for c in captions),
        "repeated_share": fmean(map(repeats_a_phrase, captions)),
    }
