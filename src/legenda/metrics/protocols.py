"""The two ways of scoring, and the four lexical metrics of one image under either."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from legenda.metrics.bleu import bleu_counts
from legenda.metrics.cider import Frequencies, cider_d
from legenda.metrics.rouge import rouge_l, rouge_l_f1
from legenda.metrics.tokens import Tokens, words

LEXICAL = ("cider_d", "bleu4", "rouge_l", "meteor")


class Question(NamedTuple):
    """Captions to score against the same references. One that is "" scores 0."""

    image: int
    candidates: list[str]
    references: list[str]


@dataclass(frozen=True)
class Rules:
    tokenizer: str  # for the signature; a change to the tokens needs a new name
    rewrite_reference: Callable[[str], str]
    tokens: Mapping[str, Callable[[str], Tokens]]
    brevity: str
    rouge: Callable[[Tokens, Sequence[Tokens]], float]
    stems: str


def _detach_punctuation(reference: str) -> str:
    return " ".join(re.findall(r"\w+|[.,!?;]", reference))


def _like_ptb(text: str) -> Tokens:
    """PTB's tokenizer leaves "guarda - chuva" as two words."""
    return words(re.sub(r"\s-|-\s", " ", text))


def _like_nltk(text: str) -> Tokens:
    from legenda.metrics.meteor import treebank_words

    return treebank_words(text)


RULES = {
    "default": Rules(
        "words1", str, dict.fromkeys(LEXICAL, words), "closest", rouge_l, "portuguese"
    ),
    "paper": Rules(
        "spaces+case",
        _detach_punctuation,
        {"cider_d": _like_ptb, "bleu4": str.split, "rouge_l": str.split, "meteor": _like_nltk},
        "shortest",
        rouge_l_f1,
        "porter",
    ),
}


def lexical_statistics(
    question: Question, metrics: Sequence[str], rules: Rules, frequencies: Frequencies | None
) -> dict[str, np.ndarray]:
    """Statistics [candidates, k] for each metric. The references are prepared once for them all."""
    row = {caption: index for index, caption in enumerate(dict.fromkeys(question.candidates))}
    rows = [row[caption] for caption in question.candidates]

    @cache
    def tokenized(split: Callable[[str], Tokens]) -> tuple[list[Tokens], list[Tokens]]:
        return list(map(split, row)), list(map(split, question.references))

    def statistics(metric: str) -> list[Any]:
        candidates, references = tokenized(rules.tokens[metric])
        match metric:
            case "cider_d":
                assert frequencies is not None
                return cider_d(candidates, references, frequencies)
            case "bleu4":
                return bleu_counts(candidates, references, rules.brevity)
            case "rouge_l":
                return [rules.rouge(candidate, references) for candidate in candidates]
        from legenda.metrics.meteor import meteor  # NLTK takes over a second to import

        return meteor(candidates, references, rules.stems)

    return {m: np.array(statistics(m), float).reshape(len(row), -1)[rows] for m in metrics}
