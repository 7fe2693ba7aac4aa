"""CIDEr-D and ROUGE-L of plain strings, for choosing an epoch or a caption."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from legenda.metrics.cider import Frequencies, Targets, agreement
from legenda.metrics.rouge import rouge_l
from legenda.metrics.tokens import words


def fit_frequencies(references: Iterable[Iterable[str]]) -> Frequencies:
    """CIDEr-D's document frequencies, from the captions of each image."""
    return Frequencies.fit(map(words, captions) for captions in references)


class Validation:
    """References to score each epoch's captions on.

    CIDEr-D takes its frequencies from them unless it is given others. Give it the training set's
    when there are only a few images: one image alone always scores 0.
    """

    def __init__(
        self, references: Sequence[Sequence[str]], frequencies: Frequencies | None = None
    ) -> None:
        self._references = [list(map(words, captions)) for captions in references]
        frequencies = frequencies or Frequencies.fit(self._references)
        self._targets = [Targets(each, frequencies) for each in self._references]

    def scores(self, captions: Sequence[str]) -> dict[str, float]:
        """x100, under the default protocol."""
        images = list(zip(map(words, captions), self._targets, self._references, strict=True))
        return {
            "cider_d": 100 * fmean(targets.score(said) for said, targets, _ in images),
            "rouge_l": 100 * fmean(rouge_l(said, references) for said, _, references in images),
        }


def consensus(captions: Sequence[str], frequencies: Frequencies | None = None) -> int:
    """The index of the caption with the best CIDEr-D against all the rest.

    Without frequencies each caption counts as a document, which suits the captions of many
    images. For samples that describe one image, pass the training set's frequencies.
    """
    tokens = [words(caption) for caption in captions]
    frequencies = frequencies or Frequencies.fit([caption] for caption in tokens)
    return int(agreement(tokens, frequencies).argmax())
