"""Whether a caption says something twice."""

from itertools import pairwise

from legenda.metrics.tokens import Tokens

# Articles, prepositions, their contractions and conjunctions. The list is model-written.
_FUNCTION_WORDS = """
    o a os as um uma uns umas
    de do da dos das dum duma em no na nos nas num numa ao aos à às por pelo pela pelos pelas
    com sem sob sobre para pra entre contra até desde durante após
    e ou mas que enquanto como onde cujo cuja seu sua seus suas
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())


def repeats_a_phrase(caption: Tokens) -> bool:
    """A pair of content words said twice, or one said twice running: "capacete e capacete"."""
    places = [place for place, word in enumerate(caption) if word not in FUNCTION_WORDS]
    pairs = [(caption[i], caption[j]) for i, j in pairwise(places)]
    return len(set(pairs)) < len(pairs) or any(
        caption[i] == caption[j] and caption[i + 1 : j] != ["a"]  # "lado a lado" is sound
        for i, j in pairwise(places)
    )
