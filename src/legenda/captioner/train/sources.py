"""A source's captions as a training uses them: as tokens and as references."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from legenda.captioner.settings import Recipe
from legenda.captioner.text import Vocabulary, load_tokenizer, pieces
from legenda.metrics.lexical import Validation, fit_frequencies
from legenda.metrics.tokens import detach_punctuation

T = TypeVar("T")
Split = Mapping[str, Sequence[str]]  # image id -> captions

CAPTIONS_A_USE = 50_000  # a token that only text has must come once in this many of its captions


class SourceSplits(NamedTuple):
    name: str
    train: Split
    val: Split
    text: Split = MappingProxyType({})  # captions of pictures that are not at hand, for the bank

    def as_learned(self, recipe: Recipe) -> "SourceSplits":
        if not recipe.detach_punctuation:
            return self
        train, val, text = (
            {image: list(map(detach_punctuation, captions)) for image, captions in split.items()}
            for split in (self.train, self.val, self.text)
        )
        return SourceSplits(self.name, train, val, text)


class TokenisedSource:
    def __init__(self, source: SourceSplits, vocabulary: Vocabulary, max_tokens: int) -> None:
        self.name, self.train, self.val, self.text = source
        self.vocabulary, self.start = vocabulary, vocabulary.start_for(source.name)
        self._max_tokens = max_tokens
        self.tokens = self._encode({**source.train, **source.val}, max_tokens)
        # A handful of images can't tell CIDEr-D which words are rare.
        frequencies = fit_frequencies(source.train.values()) if len(source.val) < 20 else None
        self.validation = Validation(list(source.val.values()), frequencies)

    def whole_captions(self, split: Split) -> dict[str, list[list[int]]]:
        """The tokens of those that `max_tokens` does not cut short."""
        most = self._max_tokens + 1  # with the start token
        encoded = self._encode(split, most).items()
        return {x: kept for x, each in encoded if (kept := [i for i in each if len(i) <= most])}

    def _encode(self, split: Split, max_tokens: int) -> dict[str, list[list[int]]]:
        encoded = iter(self.vocabulary.encode(captions_in(split), max_tokens, self.start))
        return {image: [next(encoded) for _ in each] for image, each in split.items()}


def joined(parts: Iterable[Mapping[str, Sequence[T]]]) -> dict[str, list[T]]:
    """What each picture has in any of the sources."""
    found: dict[str, list[T]] = {}
    for part in parts:
        for image, each in part.items():
            found.setdefault(image, []).extend(each)
    return found


def captions_in(*splits: Split) -> list[str]:
    return [text for split in splits for each in split.values() for text in each]


def with_usable_text(
    sources: Sequence[SourceSplits], decoder: str, max_tokens: int
) -> list[SourceSplits]:
    """Without the text that would be cut short, or that has a token that is very rare.

    Such tokens are mostly typing mistakes, and each one would slow the output layer.
    """
    if not (texts := captions_in(*(source.text for source in sources))):
        return list(sources)
    tokenizer, least = load_tokenizer(decoder), 1 + len(texts) // CAPTIONS_A_USE
    known = Vocabulary.used_by(tokenizer, captions_in(*(each.train for each in sources))).kept
    ids = dict(zip(texts, pieces(tokenizer, texts), strict=True))
    uses = Counter(token for text in texts for token in ids[text])
    usable = {token for token, count in uses.items() if count >= least}.union(known)
    usable.discard(tokenizer.unk_token_id)
    sound = {text for text, each in ids.items() if len(each) < max_tokens and usable >= set(each)}

    def kept(text: Split) -> Split:
        return {name: found for name in text if (found := [x for x in text[name] if x in sound])}

    return [source._replace(text=kept(source.text)) for source in sources]
