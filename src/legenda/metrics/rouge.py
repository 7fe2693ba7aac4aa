"""ROUGE-L on pycocoevalcap's longest common subsequence."""

from collections.abc import Iterator, Sequence

from pycocoevalcap.rouge.rouge import Rouge, my_lcs

from legenda.metrics.tokens import Tokens

BETA = Rouge().beta


def _overlaps(candidate: Tokens, references: Sequence[Tokens]) -> Iterator[tuple[float, float]]:
    """Precision and recall against each reference that has a word of the candidate."""
    vocabulary = set(candidate)
    for reference in references:
        # The search is quadratic, and a word that only one side has cannot be part of its result.
        if shared := vocabulary.intersection(reference):
            common = my_lcs(*([w for w in side if w in shared] for side in (candidate, reference)))
            yield common / len(candidate), common / len(reference)


def _f_measure(precision: float, recall: float, beta: float) -> float:
    return (1 + beta**2) * precision * recall / (recall + beta**2 * precision)


def rouge_l(candidate: Tokens, references: Sequence[Tokens]) -> float:
    """As pycocoevalcap has it: the best precision and the best recall, leaning towards recall."""
    overlaps = list(_overlaps(candidate, references))
    if not overlaps:
        return 0.0
    precisions, recalls = zip(*overlaps, strict=True)
    return _f_measure(max(precisions), max(recalls), BETA)


def rouge_l_f1(candidate: Tokens, references: Sequence[Tokens]) -> float:
    """As rouge_score has it: the best F1 over the references."""
    return max((_f_measure(p, r, 1) for p, r in _overlaps(candidate, references)), default=0.0)
