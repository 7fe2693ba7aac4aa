"""CIDEr-D and ROUGE-L of plain strings, for choosing an epoch or a caption."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from legenda.metrics.cider import Frequencies, agreement, cider_d
from legenda.metrics.rouge import rouge_l
from legenda.metrics.tokens import words


def fit_frequencies(references: Iterable[Iterable[str]]) -> Frequencies:
    """CIDEr-D's document frequencies, from the captions of each image."""
    return Frequencies.fit(map(words, captions) for captions in references)


def validation_scores(
    candidates: Sequence[str],
    references: Sequence[Sequence[str]],
    frequencies: Frequencies | None = None,
) -> dict[str, float]:
    """Scores x100 under the default protocol.

    CIDEr-D takes its frequencies from these references unless it is given others. Give it the
    training set's when there are only a few images: one image alone always scores 0.
    """
    frequencies = frequencies or fit_frequencies(references)
    images = [
        (words(candidate), [words(caption) for caption in captions])
        for candidate, captions in zip(candidates, references, strict=True)
    ]
    return {
        "cider_d": 100 * fmean(cider_d([c], targets, frequencies)[0] for c, targets in images),
        "rouge_l": 100 * fmean(rouge_l(c, targets) for c, targets in images),
    }


def consensus(captions: Sequence[str], frequencies: Frequencies | None = None) -> int:
    """The index of the caption with the best CIDEr-D against all the rest.

    Without frequencies each caption counts as a document, which suits the captions of many
    images. For samples that describe one image, pass the training set's frequencies.
    """
    tokens = [words(caption) for caption in captions]
    frequencies = frequencies or Frequencies.fit([caption] for caption in tokens)
    return int(agreement(tokens, frequencies).argmax())
