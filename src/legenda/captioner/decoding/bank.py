"""A checkpoint's caption bank: stored captions, found by how well they suit a picture.

Pictures and captions meet in one space, where a cosine says how alike they are. Both get there by
a linear map: a picture from the encoder's pooled vector, and captions from the words that they use.
This file needs no torch.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from legenda.core.checkpoints import require
from legenda.core.errors import LegendaError
from legenda.metrics.tokens import Tokens

FILE = "bank.npz"
DAMPING = 0.75  # a word that four captions use counts less than four times


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)


@dataclass(frozen=True)
class Lexicon:
    """The words that count, and how rare each is."""

    words: Sequence[str]
    idf: np.ndarray

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    def bag(self, captions: Sequence[Tokens]) -> tuple[np.ndarray, np.ndarray]:
        """The places of the words in one picture's captions, and their TF-IDF weights."""
        known = self._places
        counts = Counter(known[w] for each in captions for w in dict.fromkeys(each) if w in known)
        places = np.fromiter(counts, np.int64)
        return places, unit(np.fromiter(counts.values(), np.float32) ** DAMPING * self.idf[places])


@dataclass(frozen=True)
class WordMap:
    """From the words of one picture's captions to a vector."""

    lexicon: Lexicon
    vectors: np.ndarray  # [words, width]
    offset: np.ndarray

    def __call__(self, captions: Sequence[Tokens]) -> np.ndarray:
        places, weights = self.lexicon.bag(captions)
        return weights @ self.vectors[places] + self.offset


@dataclass(frozen=True)
class CaptionBank:
    """An entry is the captions of one picture, which the model may never have seen."""

    word_map: WordMap
    centre: np.ndarray  # of the training pictures' pooled vectors
    whitening: np.ndarray
    entries: np.ndarray  # [entries, width], of length 1
    entry_starts: np.ndarray  # each entry's first caption, and then the number of captions
    caption_starts: np.ndarray  # the same, of each caption's tokens
    tokens: np.ndarray  # as the model writes them: without a start token, and with the end token

    def locate(self, pooled: np.ndarray) -> np.ndarray:
        """A picture's place in the space."""
        return unit((unit(pooled) - self.centre) @ self.whitening)

    def nearest(self, picture: np.ndarray, count: int) -> tuple[list[list[int]], np.ndarray]:
        """The captions of the nearest entries, each with its entry's cosine."""
        cosines = self.entries @ picture
        found = [
            (entry, caption)
            for entry in np.argsort(-cosines, kind="stable")[:count]
            for caption in range(*self.entry_starts[entry : entry + 2])
        ]
        starts = self.caption_starts
        captions = [self.tokens[starts[each] : starts[each + 1]].tolist() for _, each in found]
        return captions, cosines[[entry for entry, _ in found]]

    def cosines(self, picture: np.ndarray, captions: Sequence[Tokens]) -> np.ndarray:
        return unit(np.stack([self.word_map([each]) for each in captions])) @ picture

    def save(self, folder: Path) -> None:
        lexicon = self.word_map.lexicon
        arrays = {each.name: getattr(self, each.name) for each in fields(self)[1:]} | {
            "words": np.frombuffer(" ".join(lexicon.words).encode(), np.uint8),
            "idf": lexicon.idf,
            "word_vectors": self.word_map.vectors.astype(np.float16),
            "offset": self.word_map.offset,
            "entries": self.entries.astype(np.float16),
        }
        np.savez(folder / FILE, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, checkpoint: str) -> Self:
        try:
            with require("model", checkpoint, FILE).open("rb") as file:
                saved = dict(np.load(file))
            for name in ("word_vectors", "entries"):
                saved[name] = saved[name].astype(np.float32)
            lexicon = Lexicon(saved.pop("words").tobytes().decode().split(), saved.pop("idf"))
            return cls(WordMap(lexicon, saved.pop("word_vectors"), saved.pop("offset")), **saved)
        except (LegendaError, BadZipFile, EOFError, ValueError, LookupError, TypeError):
            raise LegendaError(
                f"{checkpoint} has no {FILE}, or a damaged one, and a search with neighbours needs"
                " it. Use beam search, or train the model again with `caption_bank: true`"
            ) from None
