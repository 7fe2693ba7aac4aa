"""Captions to token ids and back, over a tokenizer's whole vocabulary or a part of it."""

from collections.abc import Iterable, Sequence
from typing import Any

from tokenizers import Regex, decoders
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from legenda.core.batching import batched
from legenda.core.errors import LegendaError
from legenda.core.loading import load_part

_EVEN_QUOTES = r'[^"]*(?:"[^"]*"[^"]*)*$'

# WordPiece puts a space on both sides of every mark. These are the ones that Portuguese lacks.
_STRAY_SPACES = [
    r"(?<=\w) (?=[-'’/] \w)|(?<=\w [-'’/]) (?=\w)",  # guarda-chuva, d'água
    r" (?=[.,;:!?%)”])|(?<=[(“]) ",
    rf' (?="{_EVEN_QUOTES})|(?<=") (?=[^"]*"{_EVEN_QUOTES})',  # inside a pair of quotes
]


def load_tokenizer(checkpoint: str) -> Any:
    """The checkpoint's tokenizer, made to decode clean Portuguese here and once saved."""
    tokenizer = load_part(AutoTokenizer, checkpoint)
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.no_truncation()
    if isinstance(backend.decoder, decoders.WordPiece):
        pieces = decoders.WordPiece(backend.decoder.prefix, cleanup=False)
        mend = decoders.Replace(Regex("|".join(_STRAY_SPACES)), "")
        backend.decoder = decoders.Sequence([pieces, decoders.Fuse(), mend])
    # The generic class loads a saved decoder as it is; BERT's own class would rebuild it.
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, clean_up_tokenization_spaces=False, **tokenizer.special_tokens_map
    )


def start_and_end(tokenizer: Any) -> tuple[int, int]:
    """Taken from the tokenizer, since GPorTuguese-2's config names the wrong end token."""
    if tokenizer.cls_token is not None and tokenizer.sep_token is not None:
        return tokenizer.cls_token_id, tokenizer.sep_token_id
    if tokenizer.eos_token is None:
        raise LegendaError("the decoder's tokenizer has no token to end a caption with")
    end = tokenizer.eos_token_id
    return end if tokenizer.bos_token is None else tokenizer.bos_token_id, end


def pieces(tokenizer: Any, captions: Sequence[str]) -> list[list[int]]:
    """Token ids with no special ones, even for a caption that spells out "[SEP]"."""
    how = {"add_special_tokens": False, "split_special_tokens": True}
    parts = batched(captions, 4096)  # the tokenizer's own results are large
    return [ids for part in parts for ids in tokenizer(part, **how).input_ids]


def style_token(source: str) -> str:
    """What a model of several sources starts from, to write as this one does."""
    return f"<style:{source}>"


def is_style(tokenizer: Any, token: int | None) -> bool:
    added = tokenizer.added_tokens_decoder
    return token in added and added[token].content.startswith("<style:")


class Vocabulary:
    """The tokens that a model may write, numbered as the rows of its embedding."""

    def __init__(self, tokenizer: Any, kept: Iterable[int]) -> None:
        self.tokenizer = tokenizer
        self.kept = sorted(kept)
        self._row = {token: row for row, token in enumerate(self.kept)}
        self.start, self.end = (self._row[token] for token in start_and_end(tokenizer))

    @classmethod
    def used_by(cls, tokenizer: Any, captions: Sequence[str]) -> "Vocabulary":
        return cls(tokenizer, set(tokenizer.all_special_ids).union(*pieces(tokenizer, captions)))

    def start_for(self, source: str) -> int:
        """The source's style token, if the model has styles."""
        token = self.tokenizer.get_added_vocab().get(style_token(source))
        return self.start if token is None else self._row[token]

    def encode(
        self, captions: Sequence[str], max_tokens: int, start: int | None = None
    ) -> list[list[int]]:
        """From a start token to one end token, also when truncated. Cut tokens are left out."""
        row, first = self._row, self.start if start is None else start
        return [
            [first, *[row[token] for token in ids if token in row][: max_tokens - 1], self.end]
            for ids in pieces(self.tokenizer, captions)
        ]

    def decode(self, rows: Sequence[int]) -> str:
        return self.tokenizer.decode([self.kept[row] for row in rows], skip_special_tokens=True)
