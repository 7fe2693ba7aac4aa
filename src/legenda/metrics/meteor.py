"""NLTK's METEOR without synonyms, for which it has no Portuguese data."""

from collections.abc import Sequence
from functools import cache, lru_cache
from types import SimpleNamespace

from nltk.stem import PorterStemmer, SnowballStemmer
from nltk.tokenize import word_tokenize
from nltk.translate.meteor_score import single_meteor_score

from legenda.metrics.tokens import Tokens

ALPHA = 0.9  # NLTK's weight of recall against precision
_NO_SYNONYMS = SimpleNamespace(synsets=lambda word: ())


@cache
def _stemmer(name: str) -> SimpleNamespace:
    """Stemming is most of METEOR's time, and captions use the same few words."""
    stemmer = PorterStemmer() if name == "porter" else SnowballStemmer(name)
    return SimpleNamespace(stem=lru_cache(maxsize=100_000)(stemmer.stem))


def treebank_words(text: str) -> Tokens:
    """NLTK's tokens, without the sentence splitter that it would have to download."""
    return [token.lower() for token in word_tokenize(text, preserve_line=True)]


def meteor(candidates: Sequence[Tokens], references: Sequence[Tokens], stems: str) -> list[float]:
    """Each candidate's best score over one image's references. Tokens are in lower case."""
    stemmer = _stemmer(stems)
    reference_stems = [set(map(stemmer.stem, tokens)) for tokens in references]

    def best(candidate: Tokens) -> float:
        # Matching every word whose stem occurs, at no penalty, is the most that a reference can
        # give. That is cheap to know, and rules out most references before they are aligned.
        stemmed = list(map(stemmer.stem, candidate))
        ceilings = [
            sum(map(known.__contains__, stemmed))
            / (ALPHA * len(reference) + (1 - ALPHA) * len(candidate))
            for reference, known in zip(references, reference_stems, strict=True)
        ]
        score = 0.0
        for ceiling, reference in sorted(zip(ceilings, references, strict=True), reverse=True):
            if ceiling <= score:
                break
            aligned = single_meteor_score(
                reference, candidate, stemmer=stemmer, wordnet=_NO_SYNONYMS, alpha=ALPHA
            )
            score = max(score, aligned)
        return score

    return [best(candidate) if candidate else 0.0 for candidate in candidates]
